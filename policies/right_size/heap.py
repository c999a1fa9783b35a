"""The heap that a container's runtime has been told it may fill."""

import re

from policies import Container, parse_quantity

# Java's sizes are in bytes unless they have a suffix, and Node's are in MiB.
_JAVA = re.compile(r"(?<![\w-])(?:-Xmx|-XX:MaxHeapSize=)([0-9]{1,15})([kmgtKMGT]?)\b")
_NODE = re.compile(r"--max[-_]old[-_]space[-_]size[= ]([0-9]{1,9})\b")


def stated_heap(container: Container) -> int:
    """The largest in its command, arguments or literal variables, as an amount. 0 if none."""
    spec = container.spec
    variables = (each.get("value") for each in spec.get("env") or ())
    words = (*(spec.get("command") or ()), *(spec.get("args") or ()), *variables)
    text = " ".join(word for word in words if isinstance(word, str))
    sizes = [f"{number}Mi" for number in _NODE.findall(text)]
    sizes += (number + (unit and f"{unit.upper()}i") for number, unit in _JAVA.findall(text))
    return max(map(parse_quantity, sizes), default=0)
