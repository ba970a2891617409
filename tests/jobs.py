"""The worker's and the command's own code in the test's process, which has its libraries loaded already."""

import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from subprocess import CompletedProcess
from unittest import mock

from app import cli
from worker.leases import TrainingLease
from worker.training_process import Attempt


def carry_out(service, training_id):
    """Unless a worker has taken it, or no training may start just now."""
    if lease := TrainingLease.claim(service, training_id):
        Attempt(service, lease).run()


def command(*arguments, env=None):
    """For commands that need no process of their own."""
    with (
        mock.patch.object(sys, "argv", ["stethos", *map(str, arguments)]),
        mock.patch.dict(os.environ, env or {}, clear=bool(env)),
        redirect_stdout(StringIO()) as out,
        redirect_stderr(StringIO()) as err,
    ):
        status = cli.execute()
    return CompletedProcess(arguments, status, out.getvalue(), err.getvalue())
