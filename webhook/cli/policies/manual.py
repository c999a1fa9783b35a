"""`podfit policies`: the policies' own docstrings and settings, for a terminal."""

import inspect
from collections.abc import Mapping
from pathlib import Path

from rich.markdown import Markdown

from policies.core.engine.review import Engine
from policies.core.plugin.policy import Policy
from policies.core.plugin.policy_settings import KEEP, describe_settings
from policies.core.settings.registry import settings_model
from policies.core.settings.rules import Rule
from policies.core.settings.selection import PREFIX
from policies.core.text import advice, quoted
from webhook.cli.terminal import draw, say, table
from webhook.config.file import load_engine
from webhook.runtime.errors import UserError

_NAMESPACE_LABELS = (
    (
        "enforce-percent",
        "0 to 100 (default). That share of workloads is enforced, the rest audited.",
    ),
    ("profile", "One of the profiles."),
    ("POLICY", "true or false. Turns a policy on or off."),
    ("POLICY.SETTING", "Sets one value, and turns the policy on."),
    ("keep-guaranteed", "true (default) or false. Whether Guaranteed pods must stay so."),
    ("keep-autoscaled", "true (default) or false. Whether requests that an HPA divides by stay."),
    ("quota-share", "0 to 1, by default 0.5. How far raises may fill a quota."),
    ("skip-containers", "Names of containers to leave as written, separated by dots."),
    (
        "pod-overrides",
        "true, opt-out or false (default). Whether pod annotations may override these labels; "
        "with opt-out only to lower the mode and to skip containers.",
    ),
)


def print_manual(name: str | None, config: Path | None) -> None:
    engine = load_engine(config)
    known, broken = engine.registry.policies, engine.registry.broken
    if name is None:
        _print_overview(engine)
    elif (name := name.lower()) in known:
        _print_policy(engine, known[name])
    elif name in broken:
        raise UserError(f"the plugin {name} failed to load: {broken[name]}")
    elif name in engine.config.profiles:
        raise UserError(f"{name} is a profile; `podfit policies` lists its settings")
    else:
        raise UserError(f"{quoted(name)} is not a policy; {advice(name, known)}")


def _print_overview(engine: Engine) -> None:
    rows = [
        (name, _state(engine, policy), _docstring(policy).partition("\n")[0].replace("`", ""))
        for name, policy in engine.registry.policies.items()
    ]
    rows += ((name, "broken", why) for name, why in engine.registry.broken.items())
    table(("POLICY", "DEFAULT", "WHAT IT DOES"), rows)
    say()
    profiles = (
        (name, _assignments(labels) or "(the defaults)")
        for name, labels in engine.config.profiles.items()
    )
    table(("PROFILE", "SETTINGS"), profiles)
    say()
    if engine.config.rules:
        table(("RULE", "WHAT IT DOES"), ((r.name, _describe(r)) for r in engine.config.rules))
        say()
    mode = "mode", f"enforce, audit or off. Without it the mode is {engine.config.default_mode}."
    labels = ((PREFIX + key, text) for key, text in (mode, *_NAMESPACE_LABELS))
    table(("NAMESPACE LABEL", "VALUES"), labels)
    say()
    say("`podfit policies NAME` shows a policy's settings.", "faint")


def _print_policy(engine: Engine, policy: type[Policy]) -> None:
    say(policy.name, "strong")
    say()
    draw(Markdown(_docstring(policy), code_theme="ansi_dark"), indent=2)
    say()
    say("Namespace labels", "strong")
    say()
    say(f"{PREFIX}{policy.name}", "good", indent=2)
    say(f"Values: true, false. Default: {_state(engine, policy)}.", indent=6)
    for info in describe_settings(settings_model(policy)).values():
        say(f"{PREFIX}{policy.name}.{info.key}", "good", indent=2)
        draw(Markdown(info.description), indent=6)
        unset = f"; {KEEP} unsets it" if info.can_be_unset else ""
        say(f"Values: {info.values}{unset}. Default: {info.default or 'unset'}.", indent=6)


def _assignments(settings: Mapping[str, str]) -> str:
    return " ".join(f"{key}={value}" for key, value in settings.items())


def _describe(rule: Rule) -> str:
    effects = {True: ["skips"], False: ["ends an earlier skip of"], None: []}[rule.skip]
    if rule.settings:
        effects.append(f"sets {_assignments(rule.settings)} for")
    if rule.group_by:
        effects.append(f"groups by {', '.join(rule.group_by.labels + rule.group_by.annotations)}")
    conditions = []
    for key, written in rule.match.items():
        if key in rule.selectors:
            conditions.append(f"{key} {str(rule.selectors[key]) or '{}'}")
        else:
            globs = written if isinstance(written, list) else [written]
            conditions.append(f"{key} {' or '.join(map(str, globs))}")
    return f"{', and '.join(effects)} {', with '.join(conditions) or 'every pod'}"


def _state(engine: Engine, policy: type[Policy]) -> str:
    if policy.name in engine.config.unavailable:
        return "unavailable"
    return "on" if policy.on_by_default else "off"


def _docstring(policy: type[Policy]) -> str:
    # Not `inspect.getdoc`, which would give a plugin that has none the base class's.
    return inspect.cleandoc(policy.__doc__ or "It has no description.")
