"""A GPU kernel's own IR, run on the host. Only its calling convention, thread numbers and shuffles are replaced.

Threads that never shuffle run one after another. Otherwise the 32 threads of a warp are coroutines of the C library,
and each runs until its next shuffle.
"""

import ctypes
import re

from spec_impl.kernels.runtime import machine

_SHUFFLE = "llvm.nvvm.shfl.sync.bfly.i32"

_GRID = """
@tid = internal global i32 0
@ctaid = internal global i32 0
@ntid = internal global i32 0
@nctaid = internal global i32 0
@parameters = internal global ptr null

define internal void @thread() noinline {{
  %parameters = load ptr, ptr @parameters
  {loads}
  call void @opspec({arguments})
  ret void
}}

define i1 @simulate(ptr %parameters, i32 %blocks, i32 %threads) {{
entry:
  store ptr %parameters, ptr @parameters
  store i32 %blocks, ptr @nctaid
  store i32 %threads, ptr @ntid
  %total = mul i32 %blocks, %threads
  br label %group
group:
  %number = phi i32 [0, %entry], [%next, %went_well]
  %block = udiv i32 %number, %threads
  %within = urem i32 %number, %threads
  store i32 %block, ptr @ctaid
  %diverged = call i1 @run_group(i32 %within)
  br i1 %diverged, label %done, label %went_well
went_well:
  %next = add i32 %number, {group}
  %more = icmp ult i32 %next, %total
  br i1 %more, label %group, label %done
done:
  ret i1 %diverged
}}
"""
_LOAD = """
  %slot{0} = getelementptr ptr, ptr %parameters, i64 {0}
  %pointer{0} = load ptr, ptr %slot{0}
  %word{0} = load i64, ptr %pointer{0}
"""
_ONE_THREAD = """
define internal i1 @run_group(i32 %tid) {
  store i32 %tid, ptr @tid
  call void @thread()
  ret i1 false
}
"""
# A context begins as Linux's ucontext_t does, and has room for the rest of that and then for a stack.
_ONE_WARP = """
%context = type {i64, ptr, ptr, i64, i64, [8152 x i8], [32768 x i8]}
@contexts = internal global [33 x %context] zeroinitializer, align 64
@offered = internal global [32 x i32] zeroinitializer
@published = internal global [32 x i32] zeroinitializer
@waiting = internal global i32 0

declare i32 @getcontext(ptr)
declare void @makecontext(ptr, ptr, i32, ...)
declare i32 @swapcontext(ptr, ptr)

define internal i32 @shuffle(i32 %mask, i32 %value, i32 %distance, i32 %clamp) noinline {
  %tid = load i32, ptr @tid
  %lane = and i32 %tid, 31
  %offer = getelementptr i32, ptr @offered, i32 %lane
  store volatile i32 %value, ptr %offer
  atomicrmw add ptr @waiting, i32 1 monotonic
  %own = getelementptr %context, ptr @contexts, i32 %lane
  call i32 @swapcontext(ptr %own, ptr getelementptr (%context, ptr @contexts, i32 32))
  %partner = xor i32 %lane, %distance
  %source = getelementptr i32, ptr @published, i32 %partner
  %result = load volatile i32, ptr %source
  ret i32 %result
}

; Returns whether some threads waited at a shuffle that the others never reached.
define internal i1 @run_group(i32 %first) noinline {
entry:
  %scheduler = getelementptr %context, ptr @contexts, i32 32
  br label %start
start:
  %new = phi i32 [0, %entry], [%next_new, %start]
  %fresh = getelementptr %context, ptr @contexts, i32 %new
  call i32 @getcontext(ptr %fresh)
  %link = getelementptr %context, ptr %fresh, i32 0, i32 1
  %stack_pointer = getelementptr %context, ptr %fresh, i32 0, i32 2
  %stack_size = getelementptr %context, ptr %fresh, i32 0, i32 4
  %stack = getelementptr %context, ptr %fresh, i32 0, i32 6
  store ptr %scheduler, ptr %link
  store ptr %stack, ptr %stack_pointer
  store i64 32768, ptr %stack_size
  call void (ptr, ptr, i32, ...) @makecontext(ptr %fresh, ptr @thread, i32 0)
  %next_new = add i32 %new, 1
  %all_started = icmp eq i32 %next_new, 32
  br i1 %all_started, label %round, label %start
round:
  store volatile i32 0, ptr @waiting
  %offers = load volatile <32 x i32>, ptr @offered, align 4
  store volatile <32 x i32> %offers, ptr @published, align 4
  br label %turn
turn:
  %lane = phi i32 [0, %round], [%next_lane, %turn]
  %tid = add i32 %first, %lane
  store volatile i32 %tid, ptr @tid
  %own = getelementptr %context, ptr @contexts, i32 %lane
  call i32 @swapcontext(ptr %scheduler, ptr %own)
  %next_lane = add i32 %lane, 1
  %all_ran = icmp eq i32 %next_lane, 32
  br i1 %all_ran, label %count, label %turn
count:
  %waiting = load volatile i32, ptr @waiting
  %all_wait = icmp eq i32 %waiting, 32
  br i1 %all_wait, label %round, label %done
done:
  %diverged = icmp ne i32 %waiting, 0
  ret i1 %diverged
}
"""


def simulator(llvm, parameters):
    """A function of the launch's parameters, blocks and threads. It returns whether a warp diverged at a shuffle."""
    text = llvm.replace("define ptx_kernel", "define internal")
    text = re.sub(r'call i32 @"llvm\.nvvm\.read\.ptx\.sreg\.(\w+)\.x"\(\)', r"load i32, ptr @\1", text)
    text, shuffles = re.subn(f'call i32 @"{_SHUFFLE}"', "call i32 @shuffle", text)
    loads = "".join(map(_LOAD.format, range(parameters)))
    arguments = ", ".join(f"i64 %word{number}" for number in range(parameters))
    text += _GRID.format(loads=loads, arguments=arguments, group=32 if shuffles else 1)
    address = machine.load_function(machine.host(), text + (_ONE_WARP if shuffles else _ONE_THREAD), "simulate")
    run = ctypes.PYFUNCTYPE(ctypes.c_uint8, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint)(address)
    return lambda *launch: run(*launch) & 1
