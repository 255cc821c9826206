from .core.errors import RubricOptError as RubricOptError
from .core.verdict import Verdict as Verdict
from .workflows.init import init as init
