"""Whether namespaces get what their labels, the default mode and the rules ask for."""

from collections.abc import Iterator, Mapping, Sequence

from policies.core.engine.review import Engine
from policies.core.model.pod import Json
from policies.core.model.selectors import Selector, read_selector, satisfies
from policies.core.settings.registry import ENFORCE_PERCENT, MODE, PROFILE
from policies.core.settings.rules import Rule
from policies.core.settings.selection import PREFIX, Mode, own_entries
from policies.core.text import counted
from policies.right_size import RightSize
from webhook.check.findings import Finding
from webhook.cluster.api import Api
from webhook.cluster.reader import read_all

_SET_IN_THE_CHART = "Set the chart's value defaultMode, which changes both."


class Namespaces:
    def __init__(self, api: Api, webhook: Json, engine: Engine, *, config_known: bool) -> None:
        self._api = api
        self._selector = read_selector(webhook.get("namespaceSelector"))
        self._label_needed = _demands_mode_label(self._selector)
        self._engine = engine
        self._config_known = config_known
        self._staged = 0
        # Those whose pods podfit should be sent and act on. Known once `findings` has run.
        self.active: dict[str, Mode] = {}
        self.active_labels: dict[str, Json] = {}

    def findings(self) -> Iterator[Finding]:
        if self._config_known:
            yield from self._compare_default_mode()
        namespaces = [
            each["metadata"]
            for each in read_all(self._api, "/api/v1/namespaces")
            if each["status"].get("phase") != "Terminating"
        ]
        # Those that someone has labelled come first, as the likeliest to admit the probe.
        namespaces.sort(key=lambda metadata: PREFIX + MODE not in metadata["labels"])
        faults = [finding for metadata in namespaces for finding in self._inspect(metadata)]
        yield from faults
        if not self.active:
            return
        self.active_labels = {
            each["name"]: each["labels"] for each in namespaces if each["name"] in self.active
        }
        yield from _idle_rules(self._engine.config.rules, self.active_labels)
        enforced = sum(mode == "enforce" for mode in self.active.values())
        staged = f" ({self._staged:,} limited by {ENFORCE_PERCENT})" if self._staged else ""
        guessed = not self._config_known and not self._label_needed
        yield Finding(
            "ok",
            f"{counted(enforced, 'namespace')} in enforce mode{staged} and "
            f"{len(self.active) - enforced:,} in audit {'or the default ' if guessed else ''}mode"
            + ("." if faults else ", and all their labels are valid."),
        )

    def _compare_default_mode(self) -> Iterator[Finding]:
        """The chart keeps the two in step, but someone who edits the ConfigMap may not."""
        mode = self._engine.config.default_mode
        if mode != "off" and self._label_needed:
            text = (
                f"defaultMode is {mode}, but the namespaceSelector demands the label "
                f"{PREFIX}{MODE}, so podfit is not called for namespaces without it."
            )
            yield Finding("FAIL", text, _SET_IN_THE_CHART)
        elif mode == "off" and not self._label_needed:
            text = (
                f"defaultMode is off, but the namespaceSelector does not demand the label "
                f"{PREFIX}{MODE}, so pods in namespaces without it wait for podfit needlessly."
            )
            yield Finding("warn", text, _SET_IN_THE_CHART)

    def _inspect(self, metadata: Json) -> Iterator[Finding]:
        name, labels = metadata["name"], metadata["labels"]
        relabel = f"kubectl label --overwrite namespace {name}"
        for key in own_entries(metadata.get("annotations") or {}):
            if PREFIX + key not in labels:
                text = f"Namespace {name} has {PREFIX}{key} as an annotation, which does nothing."
                yield Finding("FAIL", text, "Make it a label:", f"{relabel} {PREFIX}{key}=VALUE")
        own, called = own_entries(labels), self._selector.matches(labels)
        if not own and not called:
            return
        if MODE not in own and not self._config_known and called:
            # The selector shows that there is a default mode, though not which.
            labels = labels | {PREFIX + MODE: "audit"}
        elif own and MODE not in own and self._engine.config.default_mode == "off":
            yield Finding(
                "FAIL",
                f"Namespace {name} has podfit's labels but no {PREFIX}{MODE}, so they do nothing.",
                "Set it to audit or enforce, or to off if that is what you mean:",
                f"{relabel} {PREFIX}{MODE}=audit",
            )
            return
        profile = own.get(PROFILE, "default")
        if not self._config_known and profile.lower() not in self._engine.config.profiles:
            text = f"Namespace {name} has the profile {profile}, which is not a built-in one."
            yield Finding("warn", text, "See that podfit's config defines it.")
            labels = labels | {PREFIX + PROFILE: "default"}
        selection = self._engine.selection(labels, namespace=name)
        for problem in selection.problems:
            # `check_learning` says this, with its cause.
            if problem.unavailable and problem.policy == RightSize.name:
                continue
            yield Finding(
                "FAIL",
                f"Namespace {name}: {problem.message.removeprefix('namespace ')}",
                "Correct or remove the label; `podfit policies` lists what is valid.",
            )
        if selection.mode == "off":
            return
        if called:
            self.active[name] = selection.mode
            self._staged += selection.mode == "enforce" and selection.pod_wide.enforce_percent < 100
        else:
            yield Finding(
                "warn",
                f"Namespace {name} has opted in, but the namespaceSelector leaves it out.",
                "kube-system and podfit's own namespace always are. Remove the label, or else see "
                "the chart's webhook.namespaceExpressions.",
            )


def _demands_mode_label(selector: Selector) -> bool:
    return any(
        each["key"] == PREFIX + MODE and not satisfies(None, each) for each in selector.requirements
    )


def _idle_rules(rules: Sequence[Rule], labels: Mapping[str, Json]) -> Iterator[Finding]:
    def reaches(rule: Rule, namespace: str) -> bool:
        names = rule.patterns.get("namespaces")
        selector = rule.selectors.get("namespaceSelector", Selector())
        return bool(not names or names.match(namespace)) and selector.matches(labels[namespace])

    for rule in rules:
        if not any(reaches(rule, namespace) for namespace in labels):
            yield Finding(
                "warn",
                f"Rule {rule.name} matches no namespace that is audited or enforced.",
                "Correct its match, or give a namespace that it matches a mode.",
            )
