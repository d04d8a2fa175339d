"""What to do about a finding that no edit was offered for."""

from ..diagnosis import RULES
from ..records import Finding


def needs_intent(finding: Finding) -> bool:
    return RULES[finding.kind].author_must_decide is not None


def guidance(finding: Finding) -> str:
    finding = finding.with_remedy()
    if (decision := RULES[finding.kind].author_must_decide) is None:
        return f"No edit that was tried cures this: {finding.message.rstrip('?')}. {finding.explanation}"
    advice = finding.will_not_help if finding.severity == "error" else finding.explanation
    return f"This repair depends on what you meant, so no edit is offered. {decision} {advice}"
