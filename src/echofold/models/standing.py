"""A fit moved to the end of another series, so that several results share one pass over it."""

from dataclasses import replace

import numpy as np

from echofold.data.series import Record
from echofold.models.fitted import Fitted
from echofold.models.records import check_length
from echofold.selection.assessment import Assessment


def standing_after(fitted: Fitted, record: Record) -> Fitted:
    """Its report then gives the trusted horizon for this record, on the record's own time axis."""
    samples, report = len(record.values), fitted.report and assessed_after(fitted.report, record)
    check_length(samples, fitted.predictor.needs, "The history")
    return replace(fitted.at(record, np.array([samples])), samples=samples, report=report)


def assessed_after(report: Assessment, record: Record) -> Assessment:
    timed = replace(report, step=None, dated=False).timed(record.schema.timeline)
    return timed.after(record.values[:, : record.schema.variables])
