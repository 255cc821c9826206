"""Failures that a user can act on. Each is one sentence and has an exit status."""


class RubricOptError(Exception):
    """Base of every failure that prints without a traceback."""

    exit_status = 2


class CheckFailedError(RubricOptError):
    """A check said no, such as a refused promotion."""

    exit_status = 1


class InputError(RubricOptError):
    """A file, option or setting cannot be used."""


class BudgetError(InputError):
    """The next calls could exceed the cap on calls or cost."""


class ModelUnavailableError(RubricOptError):
    """The model could not be reached. An outage is never scored."""

    exit_status = 3


class BatchPendingError(RubricOptError):
    """Requests were written to a batch file, and their results are not there yet."""

    exit_status = 4
