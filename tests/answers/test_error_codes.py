"""An exception's own code becomes its run's error_code."""

from answering_handlers import job_shaped

from pgsched import InvalidRequestError, Job, PgschedError
from support import eventually


async def test_the_code_is_recorded_and_the_failure_is_like_any_other(
    shape, start, runs_of, caplog
):
    errors = []
    await start(job_shaped(shape), on_error=lambda error, run: errors.append(run))
    (run,) = await runs_of(closed=True)
    assert (run.outcome, run.error_code) == ("failed", "LEDGER_CLOSED")
    assert run.error == "LedgerClosed: Sales is closed for May"
    assert await eventually(lambda: errors) == [run]
    assert "Traceback" in caplog.text


def coded(code):
    return type("Coded", (Exception,), {"code": code})()


async def test_only_upper_case_text_that_is_not_pgscheds_own_counts(start):
    kept = {
        "HTTP_429": coded("HTTP_429"),
        "3DS-FAILED": coded("3DS-FAILED"),
        "MINE": PgschedError(code="MINE"),
        "BOTH": ExceptionGroup("", [coded("BOTH"), coded("BOTH")]),
    }
    ignored = [
        *map(coded, (429, "429", "e3q8", "", "NO GOOD", "A\0", "A" * 101, b"BYTES")),
        *map(coded, ("JOB_TIMEOUT", "WORKER_LOST", "INVALID_TENANT", "INVALID_RESULT")),
        coded(property(lambda self: 1 / 0)),
        InvalidRequestError(),
        SystemExit("FATAL"),
        ExceptionGroup("", [coded("ONE"), OSError()]),
    ]
    errors = [*kept.values(), *ignored]

    async def handler():
        raise errors.pop(0)

    scheduler = await start(Job("app.job", handler))
    codes = [(await scheduler.run_now("app.job")).error_code for _ in range(len(errors))]
    assert codes == [*kept, *["UNEXPECTED_ERROR"] * len(ignored)]
