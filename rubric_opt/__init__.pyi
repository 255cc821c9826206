from .core.errors import RubricOptError as RubricOptError
from .core.verdict import Verdict as Verdict
from .serving.judge import Judge as Judge
from .workflows.init import init as init
