"""Alerts, as a real mail server and a webhook receiver get them."""

import email
import email.policy
import json
import os
import re
import signal
import ssl
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from email.message import EmailMessage
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import SMTP, AuthResult, Envelope, LoginPassword
from aiosmtpd.smtp import Session as MailSession

from conftest import Home, Server, free_port
from test_pipelines import FIRST_DAY, STATES, eventually, wait_for
from test_roles import Session
from test_s3 import attempt, configure, error, records

SECRET = "s3cr3t-t0ken"
LOGIN = LoginPassword(b"ada", b"correct horse")
DELIVERIES = "SELECT state FROM system.notifications ORDER BY notification_id"
# With the 41 in `figures`, it fails until `MEND` adds a row.
BUSY = "$$ INSERT INTO t VALUES ($start, 1); ASSERT busy ((SELECT sum(n) FROM figures) > 1000) $$"
TABLES = "CREATE TABLE t (ts timestamptz, n bigint); CREATE TABLE figures (n bigint); INSERT INTO figures VALUES (41)"
MEND = "INSERT INTO figures VALUES (1000)"


@dataclass
class Mailbox:
    port: int = field(default_factory=free_port)
    mails: list[EmailMessage] = field(default_factory=list)
    logins: list[LoginPassword] = field(default_factory=list)

    async def handle_DATA(self, _server: SMTP, _session: MailSession, envelope: Envelope) -> str:
        assert envelope.original_content
        self.mails.append(email.message_from_bytes(envelope.original_content, policy=email.policy.default))
        return "250 OK"

    def authenticate(self, _server: SMTP, _session: MailSession, _envelope: Envelope, _way: str, login: Any) -> Any:
        self.logins.append(login)
        return AuthResult(success=login == LOGIN, handled=False)

    @contextmanager
    def open(self, **options: Any) -> Iterator[None]:
        address: dict[str, Any] = {"hostname": "127.0.0.1", "port": self.port, "server_hostname": "mail.test"}
        controller = Controller(self, ready_timeout=60, authenticator=self.authenticate, **address, **options)
        controller.start()
        try:
            yield
        finally:
            controller.stop()

    def texts(self) -> list[str]:
        return [mail.get_content().replace("\r\n", "\n") for mail in self.mails]


@dataclass
class Request:
    path: str
    key: str
    content_type: str
    body: bytes


@dataclass
class Webhook:
    port: int = field(default_factory=free_port)
    status: int = 200
    requests: list[Request] = field(default_factory=list)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}/hooks/{SECRET}"

    @contextmanager
    def open(self) -> Iterator[None]:
        webhook = self

        class Receiver(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body, status = self.rfile.read(int(self.headers["Content-Length"])), webhook.status
                headers = self.headers["Idempotency-Key"], self.headers["Content-Type"]
                webhook.requests.append(Request(self.path, *headers, body))
                self.send_response_only(status)
                self.send_header("Content-Length", "0")
                self.end_headers()

        with ThreadingHTTPServer(("127.0.0.1", self.port), Receiver) as receiver:
            threading.Thread(target=receiver.serve_forever, args=[0.01]).start()
            try:
                yield
            finally:
                receiver.shutdown()

    def bodies(self) -> list[Any]:
        return [json.loads(request.body) for request in self.requests]


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch: pytest.MonkeyPatch) -> None:
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def closed_mailbox(home: Home) -> Mailbox:
    mailbox = Mailbox()
    configure(home, f"[smtp]\nhost = '127.0.0.1'\nport = {mailbox.port}\nsecurity = 'none'\nfrom = 'mill@example.com'")
    return mailbox


@pytest.fixture
def mailbox(closed_mailbox: Mailbox) -> Iterator[Mailbox]:
    with closed_mailbox.open():
        yield closed_mailbox


@pytest.fixture
def webhook() -> Iterator[Webhook]:
    webhook = Webhook()
    with webhook.open():
        yield webhook


@pytest.fixture
def admin(closed_mailbox: Mailbox, server: Server) -> Iterator[Session]:
    with Session.of_admin(server) as admin:
        yield admin


@pytest.fixture(scope="module")
def authority(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The certificate of an authority. Beside it are `mail.crt` and `mail.key`, which it has signed."""
    folder = tmp_path_factory.mktemp("authority")
    request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    signed = "-CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    for name, options in ("ca", ""), ("mail", signed):
        command = f"{request} -subj /CN={name} -out {name}.crt -keyout {name}.key {options}"
        subprocess.run(command.split(), check=True, cwd=folder)
    return folder / "ca.crt"


def secured(security: str, authority: Path) -> dict[str, Any]:
    """The options of a mail server that takes nothing without TLS."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(authority.with_name("mail.crt"), authority.with_name("mail.key"))
    if security == "tls":
        # aiosmtpd counts only STARTTLS as TLS.
        return {"ssl_context": context, "auth_require_tls": False}
    return {"tls_context": context, "require_starttls": True, "auth_required": True}


def channels(webhook: Webhook, options: str = "") -> str:
    return f"""
        CREATE CHANNEL mail EMAIL 'oncall@example.com' {options};
        CREATE CHANNEL hook WEBHOOK '{webhook.url}' {options}"""


def to_both(events: str) -> str:
    return f"NOTIFY mail ON ({events}) NOTIFY hook ON ({events})"


def failing(notify: str, schedule: str = FIRST_DAY) -> str:
    return f"{TABLES}; CREATE PIPELINE logs.load {schedule} {notify} AS {BUSY}"


def mail_a_failure(home: Home) -> None:
    home.run("sql", f"CREATE CHANNEL mail EMAIL 'oncall@example.com'; {failing('NOTIFY mail ON (FAILED)')}")
    attempt(home, "run")


def test_a_failure_gives_its_figures_and_a_rerun_that_works(admin: Session, mailbox: Mailbox, webhook: Webhook) -> None:
    admin.execute(f"{channels(webhook)}; {failing(to_both('FAILED'))}")
    wait_for(admin, DELIVERIES, [("sent",)] * 2)
    [mail], [text], [request], [alert] = mailbox.mails, mailbox.texts(), webhook.requests, webhook.bodies()
    assert (mail["From"], mail["To"]) == ("mill@example.com", "oncall@example.com")
    assert "logs.load failed" in mail["Subject"]
    assert (request.path, request.content_type) == (f"/hooks/{SECRET}", "application/json")
    assert (alert["event"], alert["pipeline"]) == ("FAILED", "logs.load")
    assert (alert["interval_start"], alert["interval_end"]) == ("2026-03-01T00:00:00Z", "2026-03-02T00:00:00Z")
    assert "busy" in alert["detail"] and re.search(r"\b41\b", alert["detail"])
    assert alert["detail"] in text
    assert re.findall("RERUN .*", text) == [f"{alert['rerun']};"]
    assert admin.rows("SELECT n FROM t") == []

    admin.execute(MEND)
    admin.execute(alert["rerun"])
    wait_for(admin, STATES, [("succeeded",)])
    assert admin.rows("SELECT n FROM t") == [(1,)]


def test_a_timeout_and_a_missed_deadline_name_the_missing_inputs(
    admin: Session, mailbox: Mailbox, webhook: Webhook, tmp_path: Path
) -> None:
    present = tmp_path / "east/2026-03-01"
    present.mkdir(parents=True)
    (present / "_SUCCESS").touch()
    for name in "east", "west":
        admin.execute(f"CREATE SOURCE {name} LOCATION '{tmp_path / name}/{{yyyy}}-{{MM}}-{{dd}}' EVERY 1 DAY")
    admin.execute(channels(webhook))
    admin.execute(f"""
        CREATE PIPELINE load {FIRST_DAY} WAIT FOR east AND west SLA (END WITHIN 1 HOUR)
        {to_both("TIMED_OUT, END_MISS")} WITH (timeout = '1 second') AS $$ COPY INTO t FROM west $$""")
    wait_for(admin, STATES, [("timed_out",)])
    wait_for(admin, "SELECT DISTINCT state FROM system.notifications", [("sent",)])
    alerts = webhook.bodies()
    assert [alert["event"] for alert in alerts] == ["END_MISS", "TIMED_OUT"]
    for alert, text in zip(alerts, mailbox.texts(), strict=True):
        assert "west" in alert["detail"] and "east" not in alert["detail"]
        assert text.startswith(alert["event"]) and alert["detail"] in text


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_mail_goes_over_tls_with_a_login(
    home: Home, authority: Path, security: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    mailbox = Mailbox()
    settings = f"host = '127.0.0.1'\nport = {mailbox.port}\nsecurity = '{security}'\nca_file = '{authority}'"
    configure(home, f"[smtp]\n{settings}\nuser = 'ada'\npassword = 'outdated'")
    monkeypatch.setenv("LOGMILL_SMTP_PASSWORD", LOGIN.password.decode())
    with mailbox.open(**secured(security, authority)):
        mail_a_failure(home)
    assert home.rows("SELECT state, error FROM system.notifications") == [("sent", None)]
    assert mailbox.logins == [LOGIN]
    assert len(mailbox.mails) == 1


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_an_untrusted_certificate_gets_no_mail_and_no_password(home: Home, authority: Path, security: str) -> None:
    mailbox = Mailbox()
    settings = f"host = '127.0.0.1'\nport = {mailbox.port}\nsecurity = '{security}'"
    configure(home, f"[smtp]\n{settings}\nuser = 'ada'\npassword = '{LOGIN.password.decode()}'")
    with mailbox.open(**secured(security, authority)):
        mail_a_failure(home)
    assert (mailbox.mails, mailbox.logins) == ([], [])
    assert home.rows("SELECT state, error LIKE '%certificate%' FROM system.notifications") == [("pending", True)]


def test_starttls_does_not_fall_back_to_plain_text(
    home: Home, mailbox: Mailbox, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("LOGMILL_SMTP_SECURITY", "starttls")
    mail_a_failure(home)
    assert mailbox.mails == []
    assert home.rows("SELECT state, error LIKE '%STARTTLS%' FROM system.notifications") == [("pending", True)]


def test_alerts_wait_for_receivers_that_are_down(admin: Session, closed_mailbox: Mailbox) -> None:
    webhook = Webhook()
    admin.execute(f"{channels(webhook)}; {failing(to_both('FAILED'))}")
    wait_for(admin, "SELECT state, attempts > 0 FROM system.notifications", [("pending", True)] * 2)
    with closed_mailbox.open(), webhook.open():
        wait_for(admin, DELIVERIES, [("sent",)] * 2)
    assert (len(closed_mailbox.mails), len(webhook.requests)) == (1, 1)


def test_alerts_outlive_a_kill_and_keep_their_ids(home: Home, closed_mailbox: Mailbox, webhook: Webhook) -> None:
    webhook.status = 500
    with home.serve() as server, Session.of_admin(server) as admin:
        admin.execute(f"{channels(webhook)}; {failing(to_both('FAILED'))}")
        wait_for(admin, "SELECT state, attempts > 0 FROM system.notifications", [("pending", True)] * 2)
        os.kill(server.pid, signal.SIGKILL)
    webhook.status = 200
    with closed_mailbox.open(), home.serve() as server, Session.of_admin(server) as admin:
        wait_for(admin, DELIVERIES, [("sent",)] * 2)
        ids = dict(admin.rows("SELECT channel, notification_id FROM system.notifications"))
    first, *repeats = webhook.requests
    assert repeats and all(repeat == first for repeat in repeats)
    assert (first.key, json.loads(first.body)["id"]) == (str(ids["hook"]), ids["hook"])
    [text] = closed_mailbox.texts()
    assert f"Notification {ids['mail']}\n" in text


def test_a_digest_is_one_message(home: Home, mailbox: Mailbox, webhook: Webhook) -> None:
    three_days = "SCHEDULE EVERY 1 DAY STARTING '2026-03-01' UNTIL '2026-03-04'"
    home.run("sql", channels(webhook, "WITH (digest = '1 hour')") + "; " + failing(to_both("FAILED"), three_days))
    attempt(home, "run")
    assert home.rows(DELIVERIES) == [("pending",)] * 6
    assert (mailbox.mails, webhook.requests) == ([], [])

    home.run("sql", channels(webhook, "WITH (digest = '1 second')").replace("CREATE", "CREATE OR REPLACE"))
    with home.serve() as server, Session.of_admin(server) as admin:
        wait_for(admin, DELIVERIES, [("sent",)] * 6)
    [digest], [mail], [text] = webhook.bodies(), mailbox.mails, mailbox.texts()
    days = [f"2026-03-0{day}T00:00:00Z" for day in (1, 2, 3)]
    assert (digest["count"], [alert["interval_start"] for alert in digest["notifications"]]) == (3, days)
    assert "3 alerts" in mail["Subject"]
    assert all(alert["rerun"] in text for alert in digest["notifications"])


def fail_with(home: Home, webhook: Webhook, template: str, text: str) -> str:
    """Has a run fail with `text` in its error, which it returns."""
    script = f"""
        CREATE CHANNEL hook WEBHOOK '{webhook.url}' WITH (template = '{template}');
        CREATE TABLE t (n bigint); CREATE TABLE lines (line text); INSERT INTO lines VALUES ('{text}');
        CREATE PIPELINE load {FIRST_DAY} NOTIFY hook ON (FAILED)
        AS $$ INSERT INTO t SELECT line::bigint FROM lines $$"""
    home.run("sql", script)
    attempt(home, "run")
    [(message,)] = home.rows("SELECT error FROM system.runs")
    assert isinstance(message, str) and text in message
    return message


def test_slack_gets_text_that_calls_nobody(home: Home, webhook: Webhook) -> None:
    fail_with(home, webhook, "slack", "<!channel> & co")
    [body] = webhook.bodies()
    assert list(body) == ["text"]
    assert "&lt;!channel&gt; &amp; co" in body["text"] and "RERUN PIPELINE load" in body["text"]


def test_a_json_template_takes_quotes_and_braces(home: Home, webhook: Webhook) -> None:
    template = '{"title": "{event} in {pipeline}", "more": {"why": "{detail}"}}'
    message = fail_with(home, webhook, template, '"}, "x": {event} {{id}} \\ \n é')
    assert webhook.bodies() == [{"title": "FAILED in load", "more": {"why": message}}]
    assert webhook.requests[0].content_type == "application/json"


def test_a_recovery_resolves_the_pagerduty_incident(home: Home, webhook: Webhook) -> None:
    channel = f"CREATE CHANNEL pager WEBHOOK '{webhook.url}' WITH (template = 'pagerduty', routing_key = 'R0UT3')"
    home.run("sql", f"{channel}; {failing('NOTIFY pager ON (FAILED, RECOVERED)')}")
    attempt(home, "run")
    [trigger] = webhook.bodies()
    home.run("sql", f"{MEND}; {trigger['payload']['custom_details']['rerun']}")
    home.run("run", "--strict")
    _, resolve = webhook.bodies()
    assert (trigger["event_action"], trigger["payload"]["severity"]) == ("trigger", "error")
    assert (resolve["event_action"], resolve["dedup_key"]) == ("resolve", trigger["dedup_key"])
    assert trigger["routing_key"] == resolve["routing_key"] == "R0UT3"


def guarded_table(webhook: Webhook) -> str:
    return f"""
        CREATE CHANNEL hook WEBHOOK '{webhook.url}';
        CREATE TABLE t (ts timestamptz, n bigint, text text); INSERT INTO t (n) VALUES (41);
        CREATE ASSERTION small ON t CHECK ((SELECT max(n) FROM staged) < 10);
        ALTER TABLE t NOTIFY hook ON (FAILED)"""


def assert_alert_of_table(webhook: Webhook) -> None:
    [alert] = webhook.bodies()
    assert (alert["event"], alert["table"], alert["pipeline"]) == ("FAILED", "t", None)
    assert "small" in alert["detail"] and re.search(r"\b41\b", alert["detail"])


@pytest.fixture
def log(tmp_path: Path) -> Path:
    path = tmp_path / "a.log"
    path.write_bytes(records([41]))
    return path


@pytest.mark.parametrize("statement", ["COPY INTO t FROM '{log}'", "VALIDATE TABLE t"])
def test_a_table_tells_of_a_failed_statement(admin: Session, webhook: Webhook, log: Path, statement: str) -> None:
    admin.execute(guarded_table(webhook))
    admin.error(statement.format(log=log))
    eventually(lambda: bool(webhook.requests))
    assert_alert_of_table(webhook)


def test_a_table_tells_of_a_failed_ingest_with_no_server(home: Home, webhook: Webhook, log: Path) -> None:
    home.run("sql", guarded_table(webhook))
    assert "small" in error(home, "ingest", "t", log)
    assert_alert_of_table(webhook)
    assert home.rows(DELIVERIES) == [("sent",)]


def test_a_webhooks_path_is_shown_nowhere(admin: Session, webhook: Webhook) -> None:
    webhook.status = 500
    create = f"CREATE CHANNEL hook WEBHOOK '{webhook.url}'"
    admin.execute(create)
    admin.error(create)
    admin.error(f"CREATE CHANNEL misspelt WEBHOOK '{webhook.url}' WITH (digets = '1 hour')")
    down = f"CREATE CHANNEL down WEBHOOK '{Webhook().url}' WITH (template = 'pagerduty', routing_key = '{SECRET}')"
    admin.execute(f"{down}; {failing('NOTIFY hook ON (FAILED) NOTIFY down ON (FAILED)')}")
    wait_for(admin, "SELECT count(error) FROM system.notifications", [(2,)])
    queries = [f"SELECT * FROM system.{table}" for table in ("channels", "queries", "notifications")]
    for query in "SHOW CREATE CHANNEL hook", "SHOW CREATE CHANNEL down", *queries:
        rows = admin.rows(query)
        assert rows and [row for row in rows if SECRET in str(row)] == [], query


def test_a_channel_needs_createchannel(admin: Session, webhook: Webhook) -> None:
    with admin.new_user() as user:
        create = f"CREATE CHANNEL hook WEBHOOK '{webhook.url}'"
        assert user.denies(create)
        assert user.denies("CREATE CHANNEL mail EMAIL 'oncall@example.com'")
        assert user.denies(f"ALTER ROLE {user.role} CREATECHANNEL")
        admin.execute(f"ALTER ROLE {user.role} CREATECHANNEL")
        user.execute(create)
        admin.execute(f"ALTER ROLE {user.role} NOCREATECHANNEL")
        assert user.denies(create.replace("CREATE", "CREATE OR REPLACE"))
