"""A job's limits, and its other options for sharing workers, in words."""

from datetime import timedelta

from pgsched._model.policy import Policy
from pgsched._values.durations import format_duration

_SHOWN_AS_THEY_ARE = ("priority", "tenant_concurrency", "pause_after_failures", "max_schedules")


def rate_in_words(policy: Policy) -> str | None:
    if policy.rate_seconds is None:
        return None
    window = format_duration(timedelta(seconds=policy.rate_seconds))
    text = f"{policy.rate_starts}/{window[1:] if window in ('1s', '1m', '1h', '1d') else window}"
    text += " for each tenant" * policy.rate_per_tenant
    return text + (f' (shared as "{policy.rate_name}")' if policy.rate_name else "")


def options_in_words(policy: Policy) -> list[str]:
    """Those that the job uses."""
    options = [f"after {policy.after}" + " (even if failed)" * policy.even_if_failed]
    options = options if policy.after else []
    if rate := rate_in_words(policy):
        options.append(f"rate {rate}")
    options += [
        f"{name} {value}" for name in _SHOWN_AS_THEY_ARE if (value := getattr(policy, name))
    ]
    return options + ["remember"] * policy.remember


def limit_in_words(waits_for: str, policy: Policy) -> str:
    """Completes "is waiting for", from a value of occurrences.waits_for."""
    match waits_for:
        case "rate":
            return f"its rate of {rate}" if (rate := rate_in_words(policy)) else "its rate"
        case "tenant_concurrency":
            return f"room under its tenant's limit, tenant_concurrency={policy.tenant_concurrency}"
        case "concurrency":
            return f"room under concurrency={policy.concurrency}"
        case "hold":
            return "a hold to be lifted"
        case "deferral":
            return "the time that its handler deferred to"
    return waits_for
