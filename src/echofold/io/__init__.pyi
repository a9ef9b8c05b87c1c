from . import datasets as datasets
from .output import long_form as long_form
from .output import printable as printable
from .output import to_csv as to_csv
from .reading import read as read
