"""What etcd and SQLite did, asked of them directly and decoded with none of the server's code."""

import contextlib
import json
import sqlite3

from aetcd import rpc

from tests.robustness.history import KINDS, PARROTS, Change, State

_DELETE = 1
_TIMEOUT = 60
_LOG = """
CREATE TABLE log (namespace, name, version, document);
CREATE TRIGGER stored AFTER INSERT ON objects BEGIN
    INSERT INTO log VALUES (new.namespace, new.name, new.version, new.document); END;
CREATE TRIGGER deleted AFTER DELETE ON objects BEGIN
    INSERT INTO log VALUES (old.namespace, old.name, NULL, NULL); END;
CREATE INDEX by_version ON log (version);
CREATE TRIGGER numbered AFTER UPDATE ON clock BEGIN
    UPDATE log SET version = new.version + rowid - (SELECT max(rowid) FROM log)
    WHERE version IS NULL; END;
"""
"""A transaction's changes have consecutive versions, and it sets the clock to the last."""


def value_in(obj):
    return obj["metadata"]["annotations"]["value"]


class EtcdWitness:
    """Reads on from where it stopped, so it must be called before each compaction."""

    def __init__(self, prefix, namespace):
        self.changes = []
        self.revision = 0
        self._span = {"key": f"{prefix}/".encode(), "range_end": f"{prefix}0".encode()}
        self._head = f"{prefix}/head".encode()
        self._namespace = namespace

    async def catch_up(self, channel):
        head = await rpc.KVStub(channel).Range(rpc.RangeRequest(key=self._head), timeout=_TIMEOUT)
        if (goal := head.kvs[0].mod_revision) <= self.revision:
            return
        create = rpc.WatchCreateRequest(**self._span, start_revision=self.revision + 1)
        call = rpc.WatchStub(channel).Watch(timeout=_TIMEOUT)
        try:
            await call.write(rpc.WatchRequest(create_request=create))
            while self.revision < goal:
                response = await call.read()
                assert not response.canceled, response
                self._note(response.events)
        finally:
            call.cancel()

    async def content(self, channel):
        response = await rpc.KVStub(channel).Range(rpc.RangeRequest(**self._span), timeout=_TIMEOUT)
        return [change for kv in response.kvs if (change := self._change(kv, _slot(kv)))]

    def _note(self, events):
        for event in events:
            if event.kv.mod_revision > self.revision:
                self.revision, slot = event.kv.mod_revision, -1
            slot = slot + 1 if event.type == _DELETE else _slot(event.kv)
            if change := self._change(event.kv, slot):
                self.changes.append(change)

    def _change(self, kv, slot):
        *_, kind, namespace, name = kv.key.decode().split("/")
        if namespace != self._namespace or kind not in KINDS:
            return None
        value = value_in(json.loads(kv.value[6:])) if kv.value else None
        return Change(kind, name, State(kv.mod_revision * 1000 + slot, value))


def _slot(kv):
    return int(kv.value[2:5]) if kv.value.startswith(b"1:") else 0


def log_changes(database):
    """Have SQLite log each change in the transaction that makes it."""
    with contextlib.closing(sqlite3.connect(database)) as db:
        db.executescript(_LOG)


def read_table(database, table):
    """`log` or `objects`, once the extension has stopped."""
    with contextlib.closing(sqlite3.connect(database)) as db:
        rows = db.execute(f"SELECT name, version, document FROM {table} ORDER BY rowid")
        return [
            Change(PARROTS, name, State(version, text and value_in(json.loads(text))))
            for name, version, text in rows
        ]
