# SPDX-License-Identifier: MIT
"""Runs rdma-core's pyverbs suite from a folder, and writes each test's outcome as JSON.

Usage: pyverbs_suite.py FOLDER OUTPUT PART PARTS
"""
import json
import sys
import time
import unittest
from pathlib import Path


class Outcomes(unittest.TestResult):
    def __init__(self):
        super().__init__()
        self.outcomes = {}

    def startTest(self, test):
        self.started = time.monotonic()

    def note(self, test, outcome, detail=""):
        self.outcomes[test.id().removeprefix("tests.")] = {
            "outcome": outcome, "detail": detail, "seconds": time.monotonic() - self.started}

    def addSuccess(self, test):
        self.note(test, "passed")

    def addSkip(self, test, reason):
        self.note(test, "skipped", reason)

    def addError(self, test, error):
        self.note(test, "failed", repr(error[1]))

    addFailure = addError


def flatten(suite):
    for item in suite:
        yield from flatten(item) if isinstance(item, unittest.TestSuite) else [item]


def main():
    folder, output, part, parts = sys.argv[1:]
    sys.path[:1] = [folder, f"{folder}/tests"]
    del sys.argv[1:]
    import tests
    tests.parser.parse_args()
    found = sorted(flatten(unittest.defaultTestLoader.loadTestsFromModule(tests)),
                   key=unittest.TestCase.id)
    result = Outcomes()
    unittest.TestSuite(found[int(part)::int(parts)]).run(result)
    Path(output).write_text(json.dumps(result.outcomes))


if __name__ == "__main__":
    main()
