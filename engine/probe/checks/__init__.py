"""One observer for each kind of fault."""

from ..observer import Observer
from .checkpoint_writes import CheckpointWrites
from .cleared_gradients import ClearedGradients
from .clipping import Clipping
from .error_cause import ErrorCause
from .errors.ddp_errors import DdpErrors
from .errors.deep_copies import DeepCopies
from .errors.grad_inputs import GradInputs
from .errors.inference_tensors import InferenceTensors
from .errors.view_writes import ViewWrites
from .eval_mode import EvalMode
from .functions.custom_backward import CustomBackward
from .graph_leaks import GraphLeaks
from .losses.attached_targets import AttachedTargets
from .losses.broadcasts import Broadcasts
from .losses.constant_terms import ConstantTerms
from .losses.double_softmax import DoubleSoftmaxes
from .non_finite import NonFiniteValues
from .replicas import Replicas
from .scaler_skips import ScalerSkips
from .unused_graphs import UnusedGraphs
from .unversioned_writes import UnversionedWrites
from .zero_gradients import ZeroGradients

# Most serious first: the pictures show the first one's scene.
CHECKS: tuple[type[Observer], ...] = (
    ErrorCause,
    DdpErrors,
    DeepCopies,
    GradInputs,
    InferenceTensors,
    ViewWrites,
    UnversionedWrites,
    CheckpointWrites,
    CustomBackward,
    NonFiniteValues,
    ZeroGradients,
    ClearedGradients,
    ScalerSkips,
    GraphLeaks,
    UnusedGraphs,
    Replicas,
    ConstantTerms,
    Broadcasts,
    AttachedTargets,
    DoubleSoftmaxes,
    EvalMode,
    Clipping,
)
