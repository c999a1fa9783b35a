"""YAML that kubectl reads back as it was."""

from collections.abc import Iterable

import yaml

from webhook.documents.scalars import resolve

_NEVER_FOLD = 2**30


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    style = None
    if not isinstance(resolve(text), str):
        # PyYAML would leave y, n, 08 and 1e3 bare, which kubectl reads as booleans and numbers.
        style = '"'
    elif not text.isprintable():
        style = "|" if text.replace("\n", "").isprintable() else '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)


def dump_documents(documents: Iterable[object]) -> bytes:
    return yaml.dump_all(
        list(documents),
        Dumper=_Dumper,
        encoding="utf-8",
        allow_unicode=True,
        sort_keys=False,
        width=_NEVER_FOLD,
    )
