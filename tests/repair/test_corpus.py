"""One script for each way of repairing: the known fix's gradients must be among the offers."""

from pathlib import Path

import pytest

from engine.diagnosis import diagnose
from engine.records import Job
from engine.repair.evidence import difference

CORPUS = Path(__file__).parents[1] / "corpus"
CASES = {
    "ring_gan": "Compute gen_loss after the step",
    "factor_autoencoder": "Limit judge_loss",
    "churn_classifier": "Turn off inplace for Dropout",
    "caption_matcher": "Compute img out of place",
    "box_decoder": "Clone raw.sigmoid()",
    "signature_siamese": "Copy everything",
    "char_lstm": "Detach hc after each update",
    "melody_rnn_retained": "Detach hidden after each update; drop retain_graph=True",
    "corridor_reinforce": "Empty saved_log_probs and rewards",
    "spiking_digits": "Reset snn[1].potential",
    "label_cache": "Compute cache anew",
    "tied_mask": "Compute self.masked in forward",
    "face_attributes": "Add age_loss and pose_loss",
    "oscillator_pinn": "Make t a leaf",
    "force_field": "Pass create_graph=True",
    "line_fit": "Make the writes on lines",
    "rotation_matrix": "Make R without requires_grad",
    "learning_rate_sweep": "Detach trial(lr).log10()",
    "gaussian_gan": "Move line 30 after line 31",
    "staging_buffer": "Copy staging before the write",
    "iris_softmax": "Call sgd.zero_grad()",
    "robust_training": "Clear noise.grad",
    "bandit_replay": "Detach q[arm]",
    "a2c_routing": "Detach advantage in actor_loss",
}


@pytest.mark.parametrize(("name", "title"), CASES.items())
def test_the_known_fix_is_offered(sandbox, repair, name, title):
    found = repair((CORPUS / "buggy" / f"{name}.py").read_text())
    assert 1 <= len(found.repairs) <= 3
    offer = next((one for one in found.repairs if one.title.startswith(title)), None)
    assert offer, [one.title for one in found.repairs]
    trace = sandbox.run(Job(offer.source, gradients=True)).trace
    known = sandbox.run(Job((CORPUS / "fixed" / f"{name}.py").read_text(), gradients=True)).trace
    assert trace.ending == "finished"
    assert diagnose(trace) == []
    assert difference(trace, known).same
