"""From LLVM's language to the object code of one variant."""

from typing import Any

import llvmlite.binding as llvm

from tokpipe.kernels.machine_code.variants import NATIVE, Variant

_MOST_OPTIMIZATION = 3


def emit_object(program: bytes, variant: Variant) -> bytes:
    """Return an object file, from bitcode in which only the entry points are public."""
    # Kernels choose without a branch where the CPU could not guess the way. LLVM would put many of those branches back.
    llvm.set_option("tokpipe", "-x86-cmov-converter=false")
    machine = _target_machine(variant)
    module = llvm.parse_bitcode(program)
    module.triple = variant.triple
    module.data_layout = str(machine.target_data)

    tuning = llvm.create_pipeline_tuning_options(speed_level=_MOST_OPTIMIZATION)
    tuning.loop_vectorization = True
    tuning.slp_vectorization = False  # as in Numba
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    return bytes(machine.emit_object(module))


def _target_machine(variant: Variant) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple(variant.triple)
    features = ",".join(f"+{feature}" for feature in variant.features)
    if variant.name == NATIVE:  # LLVM knows which addresses its linker can resolve on this platform
        addressing = {"jit": True, "reloc": "default", "codemodel": "jitdefault"}
    else:
        addressing = {"reloc": "pic", "codemodel": "small"}
    return target.create_target_machine(variant.cpu, features, opt=_MOST_OPTIMIZATION, **addressing)
