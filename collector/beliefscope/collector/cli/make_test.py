"""`beliefscope make-test`."""

import argparse
from pathlib import Path

from beliefscope.collector.cli.replay import make_way_for_agent
from beliefscope.schemas.text import printable
from beliefscope.testing._regression import write_test
from beliefscope.testing._stage import Setup
from beliefscope.testing._trial_judge import JudgeChoice


def run(arguments: argparse.Namespace) -> int:
    setup = Setup(
        arguments.agent,
        arguments.factory,
        arguments.allow,
        dict(arguments.stub),
        arguments.any_arguments,
        arguments.arguments or {},
        arguments.turns,
        folder=Path.cwd(),
        tuning=arguments.tuning,
        semantic=arguments.semantic,
        judge=JudgeChoice(
            arguments.judge_url,
            arguments.judge_model,
            arguments.judge_cap,
            arguments.judge_window,
            arguments.judge_cache,
        ),
    )
    with make_way_for_agent(arguments.allow) as output:
        where = arguments.endpoint, arguments.project
        test, recording = write_test(
            arguments.run, setup, arguments.finding, arguments.check, arguments.out, arguments.force, *where
        )
        print(printable(f"Wrote {test} and {recording}. Run it with: pytest {test}"), file=output)
        print("The recording holds all that the run saw, so read it before you commit it.", file=output)
    return 0
