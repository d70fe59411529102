"""Samplers with one injected bug each, and their correct controls.

``FAULTS[name].subject()`` is a faulty sampler and ``.subject(faulty=False)`` its control. Run this
package with ``python -m`` for the table of which check catches which fault.
"""

from . import ensembles, fits, gibbs, hamiltonian, references, walks
from .fault import Fault, Kind

FAULTS = {
    fault.name: fault
    for module in (walks, hamiltonian, gibbs, ensembles, fits, references)
    for fault in vars(module).values()
    if isinstance(fault, Fault)
}

__all__ = ["FAULTS", "Fault", "Kind"]
