"""The shell of `logmill sql`, which appears only on a terminal."""

import os
import stat
import time

import pexpect

from conftest import TIMEOUT_SECONDS, Home


def on_terminal(home: Home, *arguments: str) -> pexpect.spawn:
    program, *rest = home.command(*arguments)
    return pexpect.spawn(program, rest, env=os.environ | {"TERM": "xterm"}, encoding="utf-8", timeout=TIMEOUT_SECONDS)


def enter(shell: pexpect.spawn, prompt: str, line: str) -> None:
    shell.expect_exact(prompt)
    shell.send(line + "\r")


def test_the_shell_survives_errors_and_remembers(home: Home) -> None:
    with on_terminal(home, "sql") as shell:
        enter(shell, "logmill=> ", "SELECT * FROM missing;")
        shell.expect_exact("error: ")
        enter(shell, "logmill=> ", "SELECT 6 *")
        enter(shell, "logmill-> ", "7 AS answer;")
        shell.expect_exact(" 42\r\n(1 row)")
        enter(shell, "logmill=> ", "\\q")
        shell.expect(pexpect.EOF)
    assert shell.exitstatus == 0
    assert stat.S_IMODE((home.path / "history").stat().st_mode) == 0o600

    with on_terminal(home, "sql") as shell:
        enter(shell, "logmill=> ", "\x1b[A")
        shell.expect_exact(" 42\r\n(1 row)")


def test_ctrl_c_cancels_the_statement_and_not_the_shell(home: Home) -> None:
    with on_terminal(home, "sql") as shell:
        endless = "SELECT max(n % 7) FROM generate_series(1, 1000000000000000) AS numbers(n);"
        enter(shell, "logmill=> ", f"SELECT 1; {endless}")
        shell.expect_exact("(1 row)")
        time.sleep(0.5)
        shell.sendintr()
        shell.expect_exact("canceling statement")
        enter(shell, "logmill=> ", "SELECT 6 * 7;")
        shell.expect_exact(" 42\r\n(1 row)")
