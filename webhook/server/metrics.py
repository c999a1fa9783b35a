"""The review's metrics. No label takes its values from a pod or a namespace."""

from prometheus_client import Counter, Gauge, Histogram

from policies.core.engine.review import Outcome
from policies.core.settings.registry import Registry

_RESULTS = ("changed", "audited", "unchanged", "reapplied", "skipped")
_REASONS = ("not-pod-creation", "off", "bad-setting", "unreadable", "unavailable", "busy", "error")

REVIEWS = Counter("podfit_reviews_total", f"Reviews, by result: {', '.join(_RESULTS)}.", ["result"])
SKIPPED = Counter("podfit_reviews_skipped_total", "Reviews that sized nothing.", ["reason"])
BAD_REQUESTS = Counter("podfit_bad_requests_total", "Requests at a wrong path, or with no review.")
DURATION = Histogram(
    "podfit_review_duration_seconds",
    "Time from a review's last byte to its answer.",
    buckets=(0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 1, 3),
)
CHANGES = Counter("podfit_changes_total", "Values changed, or audited.", ["policy", "mode"])
WITHHELD = Counter("podfit_withheld_total", "Changes that were withheld.", ["policy"])
POLICY_FAILURES = Counter("podfit_policy_failures_total", "Times a policy failed.", ["policy"])
BAD_SETTINGS = Counter("podfit_bad_settings_total", "Unusable settings met in reviews.", ["policy"])
BROKEN_PLUGINS = Gauge("podfit_broken_plugins", "Plugins that failed to load.")
CONFIG_VALID = Gauge("podfit_config_valid", "0 while the config file is invalid.")


def declare_series(registry: Registry) -> None:
    """Start every series at 0: alerts would miss the first case in one that appears at 1."""
    BROKEN_PLUGINS.set(len(registry.broken))
    BAD_SETTINGS.labels("none")
    for result in _RESULTS:
        REVIEWS.labels(result)
    for reason in _REASONS:
        SKIPPED.labels(reason)
    for name in registry.policies:
        for counter in (WITHHELD, POLICY_FAILURES, BAD_SETTINGS):
            counter.labels(name)
        for mode in ("enforce", "audit"):
            CHANGES.labels(name, mode)


def count_skip(reason: str) -> None:
    REVIEWS.labels("skipped").inc()
    SKIPPED.labels(reason).inc()


def count_outcome(outcome: Outcome) -> None:
    for problem in outcome.problems:
        BAD_SETTINGS.labels(problem.policy or "none").inc()
    if outcome.mode == "off":
        count_skip("bad-setting" if outcome.problems else "off")
        return
    record = outcome.record
    changed_by = [c.policy for c in record.changes] + [c.policy for c in record.priority_changes]
    for policy in set(changed_by):
        CHANGES.labels(policy, outcome.mode).inc(changed_by.count(policy))
    for withheld in record.withheld:
        WITHHELD.labels(withheld.policy).inc()
    for policy in outcome.failures:
        POLICY_FAILURES.labels(policy).inc()
    changed = "changed" if outcome.mode == "enforce" else "audited"
    REVIEWS.labels(changed if changed_by else "unchanged").inc()
