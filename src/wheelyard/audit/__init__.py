"""Static checks of any wheel: small rules over facts."""

from wheelyard.audit.findings import AuditResult, Finding, Severity
from wheelyard.audit.policy.libraries import is_driver_library
from wheelyard.audit.run import audit_wheel

__all__ = ["AuditResult", "Finding", "Severity", "audit_wheel", "is_driver_library"]
