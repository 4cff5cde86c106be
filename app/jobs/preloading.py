"""Imported by the process that the children are forked from, so that none of them repeats this."""

import gc
from importlib import import_module

gc.disable()  # imports leave next to no garbage, and many objects to walk
for _name in ("app.jobs.pool", "app.jobs.tasks"):
    import_module(_name)
import_module("numba.core.registry").cpu_target.target_context.refresh()  # as a first call would
gc.freeze()  # a collection in a child would write to every page that it shares
gc.enable()
