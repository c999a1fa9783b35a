from types import SimpleNamespace

import pytest

from policies.core.model.capacity import in_mib
from webhook.measuring.metrics_api import pod_samples


@pytest.mark.parametrize(
    ("cpu", "memory", "expected"),
    [
        ("250000000n", "2048Ki", (250, 2)),
        ("250000001n", "2049Ki", (251, 3)),
        ("0n", "1Ki", (0, 1)),
        ("1500u", "1.5Ki", (2, 1)),
        (2, "1Gi", (2000, 1024)),
        ("-5n", "1Ki", None),
        ("5n", "0Ki", None),
        ("5n", str(2**64), None),
    ],
)
def test_use_is_rounded_up_to_millicores_and_mib_however_it_is_spelt(cpu, memory, expected):
    item = {"metadata": {"name": "web"}, "timestamp": "2026-01-01T00:00:00Z", "window": "15s"}
    item["containers"] = [{"name": "app", "usage": {"cpu": cpu, "memory": memory}}]
    api = SimpleNamespace(get=lambda *_, **__: {"items": [item]})

    use = pod_samples(api, "team")["web"].containers.get("app")

    assert (use and (use.cpu, in_mib(use.memory))) == expected
