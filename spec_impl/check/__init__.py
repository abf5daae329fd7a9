"""Holding a target to the clauses: the plan, a driver for each kind of operator, and the counterexamples."""

from spec_impl.check.arrays.bias import TRUNCATING, Leaning, can_show_bias, leaning
from spec_impl.check.blame import InputBlame, blame_layout
from spec_impl.check.checker import Checker
from spec_impl.check.distances import grade_values
from spec_impl.check.elementwise.collected import Collected, Run
from spec_impl.check.elementwise.counterexamples import wrong_value
from spec_impl.check.jobs import collect_garbage_rarely, default_jobs, spread
from spec_impl.check.measuring import measure_elements, output_name
from spec_impl.check.planning import Task, gradients_required, plan, task_for
from spec_impl.check.request import Prepared, Request, completed, prepare
from spec_impl.check.rules import checks
from spec_impl.check.rules.contractions import deciding_check
from spec_impl.check.rules.formulas import BIAS_LIMITS
from spec_impl.check.rules.kinds import Agreement, Blame, OwnCalls, RuleCall
from spec_impl.check.rules.rows import calls_in_layouts
from spec_impl.check.run import Checked, check_task, check_tasks, report_any_crash
from spec_impl.check.writer import in_words
from spec_impl.check.writes import REUSES_DOUT

__all__ = [
    "BIAS_LIMITS",
    "REUSES_DOUT",
    "TRUNCATING",
    "Agreement",
    "Blame",
    "Checked",
    "Checker",
    "Collected",
    "InputBlame",
    "Leaning",
    "OwnCalls",
    "Prepared",
    "Request",
    "RuleCall",
    "Run",
    "Task",
    "blame_layout",
    "calls_in_layouts",
    "can_show_bias",
    "check_task",
    "check_tasks",
    "checks",
    "collect_garbage_rarely",
    "completed",
    "deciding_check",
    "default_jobs",
    "grade_values",
    "gradients_required",
    "in_words",
    "leaning",
    "measure_elements",
    "output_name",
    "plan",
    "prepare",
    "report_any_crash",
    "spread",
    "task_for",
    "wrong_value",
]
