"""Runs the __main__.py of the current directory through the Automation API."""

import json
import runpy
import sys
from pathlib import Path

from pulumi import automation


def program() -> None:
    runpy.run_path("__main__.py", run_name="__main__")


def main(operation: str, project_name: str, stack_name: str, event_log: str) -> None:
    stack = automation.select_stack(
        stack_name, project_name, program, opts=automation.LocalWorkspaceOptions(work_dir=".")
    )
    changes: object
    if operation == "preview":
        changes = stack.preview(on_output=print).change_summary
    else:
        changes = stack.up(on_output=print, show_secrets=False).summary.resource_changes
    Path(event_log).write_text(json.dumps({"summaryEvent": {"resourceChanges": changes}}))


if __name__ == "__main__":
    main(*sys.argv[1:])
