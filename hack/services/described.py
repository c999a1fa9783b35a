"""Reading a `services.py`, which is run as Python. It defines:

NODES:                cores and GiB, by name
HPA:                  `utilization` and `maxReplicas`, for every workload whose `hpa` is true
workloads(now, seed): objects with `namespace`, `name`, `replicas`, `containers`, `kind`, `hpa` and
                      `volumes`, as in `MadeUpService`, whose pods started nine days before `now`
"""

import runpy

from tests.harness.made_up_cluster import MadeUpService


def read_described(path, now, seed):
    """The nodes and the services."""
    described = runpy.run_path(str(path))
    hpa = described["HPA"]
    services = [
        MadeUpService(
            each.namespace,
            each.name,
            each.replicas,
            each.containers,
            each.kind,
            hpa_percent=hpa["utilization"] if each.hpa else None,
            max_replicas=hpa["maxReplicas"],
            volumes=each.volumes,
        )
        for each in described["workloads"](now, seed)
    ]
    return described["NODES"], services
