"""A terminal program for capture tests. Its first argument picks what it does, and none lives past half a minute."""
import os, signal, sys, termios, time, tty

signal.alarm(30)


def say(text):
    os.write(1, text.encode() + b"\r\n")


def raw():
    tty.setraw(0)
    say("ready")
    while (byte := os.read(0, 1)) != b"q":
        say(byte.hex())


def canonical():
    say("ready")
    say(repr(os.read(0, 100)))


def password():
    modes = termios.tcgetattr(0)
    modes[3] &= ~termios.ECHO
    termios.tcsetattr(0, termios.TCSANOW, modes)
    say("password:")
    say(f"{len(sys.stdin.readline().strip())} characters")


def resize():
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGWINCH})
    say("was %dx%d" % tuple(os.get_terminal_size()))
    signal.sigwait({signal.SIGWINCH})
    say("now %dx%d" % tuple(os.get_terminal_size()))


def trickle():
    for byte in os.fsencode(os.environ["TEXT"]):
        os.write(1, bytes([byte]))
        time.sleep(0.003)


globals()[sys.argv[1]]()
