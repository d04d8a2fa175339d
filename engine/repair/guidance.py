"""What to do about a finding that no edit was offered for."""

from ..records import Finding

# What to write depends on what the author meant, so a diff would be a guess.
_QUESTIONS = {
    "no-grad-path": "Decide what the loss is meant to be a smooth function of, and keep that path in the graph: "
    "probabilities or logits in place of an argmax or a threshold, torch.stack in place of torch.tensor or .item(), "
    "and gradient recording on during the forward pass.",
    "non-scalar-backward": "Decide whether the loss is the mean or the sum of its elements, and reduce it so before "
    "calling backward.",
    "never-updated": "Decide whether it is meant to train.",
}


def needs_intent(finding: Finding) -> bool:
    return finding.kind in _QUESTIONS


def guidance(finding: Finding) -> str:
    finding = finding.with_remedy()
    if not needs_intent(finding):
        return f"No edit that was tried cures this: {finding.message.rstrip('?')}. {finding.explanation}"
    advice = finding.explanation if finding.kind == "never-updated" else finding.will_not_help
    return f"This repair depends on what you meant, so no edit is offered. {_QUESTIONS[finding.kind]} {advice}"
