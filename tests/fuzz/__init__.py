"""Random problems, and judges that share no code with the library.

``generate("medium", seed)`` gives a problem, ``fits(case)`` the library's answers to it, and
``fault(case)`` what is wrong with them.
"""

from .case import Case
from .entries import fits
from .kinds import generate
from .verdict import failures, fault

__all__ = ["Case", "failures", "fault", "fits", "generate"]
