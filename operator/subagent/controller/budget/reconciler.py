"""Reconciles one profile's ledger: reads the meters, stores what follows, and then sends the grants."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from subagent import audit
from subagent.api.budget import MAX_ENTRIES, Budget, BudgetStatus, LedgerSpec, total
from subagent.api.profile import Profile
from subagent.controller.budget import counting, granting
from subagent.controller.budget.books import Books
from subagent.controller.budget.counting import Meter, TabKey, key_of
from subagent.controller.effects import Effects
from subagent.controller.pod import Pod
from subagent.controller.report import Reading
from subagent.controller.store import Store
from subagent.controller.streams import Streams
from subagent.kube.errors import KubeError
from subagent.wire.commands import Grant
from subagent.wire.layout import PROXY_CONTAINER

# For a change that no run waits for. The meters keep their totals, so a crash loses nothing by it.
WRITE_INTERVAL = timedelta(seconds=5)
READ_INTERVAL = timedelta(minutes=5)  # for an administrator's corrections
_DEAD_NODE_PATIENCE = timedelta(minutes=1)  # past a pod's grace period


@dataclass
class _Account:
    books: Books
    read_again_at: datetime
    balance: granting.Balance | None = None
    write_at: datetime | None = None


class LedgerReconciler:
    def __init__(
        self,
        store: Store,
        streams: Streams,
        effects: Effects,
        wake_profile: Callable[[str, str], None],
        clock: Callable[[], datetime],
    ) -> None:
        self._store = store
        self._streams = streams
        self._effects = effects
        self._wake_profile = wake_profile
        self._clock = clock
        self._accounts: dict[tuple[str, str], _Account] = {}
        # The UIDs of the pods that are charged to each, so that a grant does not walk all pods.
        self._metered: dict[tuple[str, str], set[str]] = defaultdict(set)

    def observe(self, pod: Pod) -> list[str]:
        """Call for each change of a pod or its reports. Returns the profiles that it is charged to."""
        profiles = [reading.profile for reading in self._readings(pod)]
        for profile in profiles:
            self._metered[pod.namespace, profile].add(pod.uid)
        return profiles

    def status(self, profile: Profile) -> BudgetStatus | None:
        account = self._accounts.get((profile.namespace, profile.name))
        status = account.balance.status() if account and account.balance else profile.status.budget
        return status if profile.spec.budget else None

    def refusal(self, profile: Profile, user: str) -> str | None:
        """It only saves a pod. Whatever this does not yet know, the run's proxy is told."""
        account = self._accounts.get((profile.namespace, profile.name))
        if not (profile.spec.budget and account):
            return None
        if len(account.books.open.entries) >= MAX_ENTRIES:
            return f"Today's ledger is full, with {MAX_ENTRIES:,} pairs of user and model. Wait for tomorrow."
        return self._balance(profile.namespace, account.books, account.books.open).refusal(user)

    async def reconcile(self, namespace: str, name: str) -> datetime | None:
        try:
            account, now = self._accounts.get((namespace, name)), self._clock()
            if not account or now >= account.read_again_at:
                books = await self._effects.books(namespace, name, now.date()).read()
                account = self._accounts[namespace, name] = _Account(books, now + READ_INTERVAL)
            due, profile = await self._settle(namespace, account), self._store.profiles.get(namespace, name)
        except KubeError:
            self._accounts.pop((namespace, name), None)  # a write may have happened all the same
            raise
        if (profile and profile.spec.budget) or account.books.open.tabs:
            return min(due, account.read_again_at)
        del self._accounts[namespace, name]
        return None

    async def _settle(self, namespace: str, account: _Account) -> datetime:
        books = account.books
        lost = await self._lost(namespace, books.open)
        now, meters = self._clock(), dict(self._meters(namespace, books.open))
        ledger = counting.count(books.open, meters, lost, now.date())
        balance = self._balance(namespace, books, ledger)
        ledger = ledger.model_copy(update={"tabs": granting.grant(ledger.tabs, meters, balance)})
        account.write_at = None if ledger == books.open else account.write_at or now + WRITE_INTERVAL
        if account.write_at and (now >= account.write_at or _grants(ledger) != _grants(books.open)):
            before = books.open
            await books.write(ledger)
            _record_closed_tabs(namespace, before, ledger, meters)
            account.write_at = None
        if not account.balance or account.balance.status() != balance.status():
            self._wake_profile(namespace, ledger.profile)
        account.balance = balance
        for tab in books.open.tabs:
            if (meter := meters.get(key_of(tab))) and meter.reading.grant < tab.grant:
                grant = Grant(tab.run_uid, tab.grant, tab.granted_usd, tab.refusal)
                await self._streams.send(meter.pod, PROXY_CONTAINER, grant)
        await books.close_past_days()
        is_in_doubt = any(not self._streams.sandbox(tab.pod_uid).proxy_connected for tab in ledger.tabs)
        midnight = Budget(period="Day").reset_time(now.date())
        return min(filter(None, [account.write_at, midnight, now + WRITE_INTERVAL if is_in_doubt else None]))

    def _balance(self, namespace: str, books: Books, ledger: LedgerSpec) -> granting.Balance:
        """Runs that have outlived their profile's budget are still counted."""
        profile = self._store.profiles.get(namespace, ledger.profile)
        budget = (profile.spec.budget if profile else None) or Budget()
        today = max(ledger.day, self._clock().date())
        return granting.Balance(ledger.profile, budget, books.entries(ledger), today)

    def _meters(self, namespace: str, ledger: LedgerSpec) -> Iterator[tuple[TabKey, Meter]]:
        pods, metered = self._store.pods, self._metered[namespace, ledger.profile]
        metered -= {uid for uid in metered if not pods.by_uid(uid)}
        uids = sorted(metered.union(tab.pod_uid for tab in ledger.tabs))
        for pod in filter(None, (pods.by_uid(uid) or pods.last_seen(uid) for uid in uids)):
            is_connected = self._streams.sandbox(pod.uid).proxy_connected
            for reading in self._readings(pod):
                if reading.profile == ledger.profile:
                    yield (pod.uid, reading.run_uid), Meter(pod, reading, is_connected)

    def _readings(self, pod: Pod) -> list[Reading]:
        proxy, last = self._streams.sandbox(pod.uid).proxy, pod.last_word(PROXY_CONTAINER, Reading)
        return [*(proxy.readings if proxy else ()), *([last] if last else ())]

    async def _lost(self, namespace: str, ledger: LedgerSpec) -> set[TabKey]:
        lost = set()
        for tab in ledger.tabs:
            # The rest of its grant is charged for good, so the cache's word is not enough.
            pod = self._store.pods.by_uid(tab.pod_uid) or await self._effects.reads.pod(
                namespace, tab.pod_name
            )
            if not pod or pod.uid != tab.pod_uid or self._has_no_proxy(pod.uid):
                lost.add(key_of(tab))
        return lost

    def _has_no_proxy(self, pod_uid: str) -> bool:
        """By the cache, from which its last reading comes too."""
        if not (pod := self._store.pods.by_uid(pod_uid)) or self._streams.sandbox(pod_uid).proxy_connected:
            return False
        going = pod.metadata.deletion_timestamp
        is_stuck = going is not None and self._clock() >= going + _DEAD_NODE_PATIENCE
        return is_stuck or pod.has_ended or pod.state_of(PROXY_CONTAINER).terminated is not None


def _grants(ledger: LedgerSpec) -> dict[TabKey, int]:
    return {key_of(tab): tab.grant for tab in ledger.tabs}


def _record_closed_tabs(
    namespace: str, before: LedgerSpec, after: LedgerSpec, meters: Mapping[TabKey, Meter]
) -> None:
    """The ledger has sums only, so this is where one run's metered cost can be found."""
    still_open = set(map(key_of, after.tabs))
    for tab in (tab for tab in before.tabs if key_of(tab) not in still_open):
        meter = meters.get(key_of(tab))
        spend = total((meter.reading.spent if meter else tab.counted).values())
        about = {
            "namespace": namespace,
            "uid": tab.run_uid,
            "owner": tab.user or None,
            "profile": before.profile,
        }
        audit.record(
            "spend", audit.Actor("cluster"), None, **about, turns=spend.turns, cost_usd=spend.cost_usd
        )
