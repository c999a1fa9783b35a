"""The one UPDATE that podfit touches: a pod's manifest, applied again."""

from dataclasses import replace

from policies.core.engine.review import Edit
from policies.core.model.parsing import read_pod
from policies.core.record.annotation import RECORD_ANNOTATION, BrokenRecordError, read_record
from policies.core.record.resizes import as_of
from policies.core.settings.selection import PREFIX
from policies.core.systems import GROUP_ANNOTATION


def keep_stored_sizes(manifest: object, stored_manifest: object) -> Edit | None:
    """Turn values that are the recorded originals back into the stored ones.

    A pod's sizes cannot be updated, so the manifest's own would get the update refused. Since
    only stored values are ever written, a forged record achieves nothing.
    """
    incoming, stored = read_pod(manifest), read_pod(stored_manifest)
    text = stored.annotations.get(RECORD_ANNOTATION, "")
    try:
        record = as_of(read_record(text), stored)
    except BrokenRecordError:
        return None
    originals = {change.field: change.old for change in reversed(record.changes)}
    kept = incoming.resized(
        {
            field: stored.amount(field)
            for field, original in originals.items()
            if field.container in incoming.by_name
            and field.container in stored.by_name
            and incoming.amount(field) == original != stored.amount(field)
        }
    )
    for change in record.priority_changes[:1]:
        if incoming.priority.class_name == change.old != stored.priority.class_name:
            kept = replace(kept, priority=stored.priority)
    if kept is incoming:
        return None
    # `kubectl replace` sends the manifest alone, which would lose what explains the sizes.
    markers = {key: value for key, value in stored.labels.items() if key.startswith(PREFIX)}
    replaced = RECORD_ANNOTATION not in incoming.annotations
    annotations = {k: stored.annotations.get(k) for k in (RECORD_ANNOTATION, GROUP_ANNOTATION)}
    return Edit(incoming, kept, annotations, markers if replaced else {})
