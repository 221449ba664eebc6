import assert from "node:assert/strict"
import { closeSync, fstatSync, openSync } from "node:fs"
import { join } from "node:path"
import { Effect, Fiber } from "effect"
import { alive, scratch, until } from "../../support/machine.ts"
import { exited, linux, pipes, pty, signaled, skipUnless } from "./harness.ts"

const lines = Array.from({ length: 5000 }, (_, index) => `${index + 1}\r\n`).join("")

const keepsEveryLine = (runs, afterEach) =>
  function* ({ start }) {
    const run = Effect.fnUntraced(function* (index) {
      const job = yield* start(["seq", "1", "5000"], { io: pty, read: false })
      job.listen(afterEach)
      // Either a drain or the end of the output must mean that all is there.
      yield* index % 2 === 0 ? job.finish : until(() => job.ended.has(1))
      assert.ok(job.text() === lines, `got ${job.text().length} of ${lines.length} characters`)
      yield* job.close
    })
    yield* Effect.forEach(Array(runs).keys(), run, { concurrency: 4 })
  }

export const terminals = {
  *"is the controlling terminal, of the given size, with IUTF8"({ start }) {
    const job = yield* start("[ -t 0 -a -t 1 -a -t 2 ] && stty size >/dev/tty; stty -a", {
      io: { ...pty, cols: 101, rows: 31 },
    })
    yield* job.finish
    assert.match(job.text(), /^31 101\r\n[^]*\siutf8/)
    assert.deepEqual([[...job.tree.inputs.keys()], [...job.tree.outputs.keys()]], [[0], [1]])
    yield* until(() => job.ended.has(1))
  },

  *"tells its program of a resize"({ start }) {
    const job = yield* start("trap 'stty size' WINCH; sleep 30 & echo up; wait", { io: pty })
    yield* job.sees(/up/)
    yield* job.tree.terminal.resize({ cols: 120, rows: 40 })
    yield* job.sees(/40 120/)
  },

  *"turns Ctrl-C into a signal, and ignores the end of input"({ start }) {
    const job = yield* start(["cat"], { io: pty })
    yield* job.tree.inputs.get(0).end
    assert.equal(yield* job.type("hello\r"), true)
    yield* job.sees(/hello\r\nhello\r\n/)
    yield* job.type("\x03")
    assert.deepEqual(yield* job.tree.exit, signaled("SIGINT"))
  },

  *"says whether input is canonical and echoed, and passes much raw input whole"({ start }) {
    const job = yield* start("read; stty raw -echo; echo raw; head -c 300000 | wc -c", { io: pty })
    assert.equal(yield* job.tree.terminal.canonical, true)
    assert.equal(yield* job.tree.terminal.echoes, true)
    yield* job.type("\r")
    yield* job.sees(/raw/)
    assert.equal(yield* job.tree.terminal.canonical, false)
    assert.equal(yield* job.tree.terminal.echoes, false)
    assert.equal(yield* job.type(Buffer.alloc(300_000, "a")), true)
    yield* job.sees(/300000/)
  },

  *"says that it has taken a write of any size"({ start }) {
    const sizes = [5000, 1, 4095, 4096, 4097, 9000, 20_000]
    const job = yield* start(`stty raw -echo; echo raw; for n in ${sizes.join(" ")}; do head -c $n | wc -c; done`, {
      io: pty,
    })
    yield* job.sees(/raw/)
    for (const size of sizes) {
      assert.equal(yield* job.type(Buffer.alloc(size, "a")), true)
      yield* job.sees(new RegExp(`\\s${size}\\n`))
    }
  },

  *"stays open for a leader that has closed its descriptors"({ start }) {
    const job = yield* start("exec </dev/null >/dev/null 2>&1; sleep .1; echo back >/dev/tty", { io: pty })
    assert.deepEqual([yield* job.finish, job.text()], [exited(0), "back\r\n"])
  },

  *"keeps output until it is read, also past the exit"({ start, flood }) {
    const job = yield* start("echo early; exit 1", { io: pty, read: false })
    yield* job.tree.exit
    yield* flood()
    job.listen()
    yield* until(() => job.ended.has(1))
    assert.equal(job.text(), "early\r\n")
  },

  *"drains while a background child holds it"({ start }) {
    const job = yield* start("trap '' HUP; sleep 30 & seq 1 5000", { io: pty })
    yield* job.finish
    assert.ok(job.text() === lines)
  },

  *"ends the background jobs of an interactive shell"({ start }) {
    const job = yield* start(["bash", "--norc", "-i"], { io: pty, env: { HISTFILE: "/dev/null" } })
    yield* job.type("sleep 30 & disown; sleep 30\r")
    const pids = yield* job.sleepers(2)
    yield* job.close
    assert.deepEqual(pids.filter(alive), [])
  },

  "keeps every line in 200 runs": keepsEveryLine(200),
  "keeps every line for a slow reader": keepsEveryLine(40, (outlet) => {
    outlet.pause()
    setTimeout(() => outlet.resume(), 5)
  }),

  *"never touches another file or terminal around its exit"({ start }) {
    const file = join(yield* scratch, "bystander")
    for (let run = 0; run < 10; run++) {
      const job = yield* start("stty raw -echo; echo up; head -c 1 >/dev/null", { io: pty })
      const { tree } = job
      const meddle = Effect.all([
        job.type(Buffer.alloc(200_000, "x")),
        tree.terminal.resize({ cols: 7, rows: 7 }),
        tree.signal("SIGWINCH", "tree"),
      ])
      yield* job.sees(/up/)
      const early = yield* Effect.forkChild(meddle)
      yield* job.finish
      if (run % 2 === 0) yield* job.close
      // These take over the numbers of whatever was closed.
      const next = yield* start("read; stty size", { io: pty })
      const files = Array.from({ length: 8 }, () => openSync(file, "a"))
      const late = yield* Effect.forkChild(meddle)
      yield* tree.terminal.resize({ cols: 7, rows: 7 })
      yield* next.type("\r")
      yield* next.finish
      yield* job.close
      yield* Effect.all([Fiber.join(early), Fiber.join(late), next.close])
      assert.deepEqual([next.text(), fstatSync(files[0]).size], ["\r\n24 80\r\n", 0])
      files.forEach((fd) => closeSync(fd))
    }
  },

  *"gives no job another job's descriptors"({ start }) {
    skipUnless(linux, "it lists descriptors in /proc")
    const extras = Effect.forEach([pipes(), pty], (io) =>
      Effect.gen(function* () {
        const job = yield* start(["ls", "-l", "/proc/self/fd/"], { io })
        yield* Effect.andThen(job.finish, job.close)
        assert.match(job.text(), / 2 -> /)
        return job.text().match(/(?<= ([3-9]|\d\d+) -> )(?!\/proc\/|\/dev\/null)\S+/g)
      }),
    )
    // The host may itself have inherited some.
    const alone = yield* extras
    yield* Effect.all([start(["sleep", "30"], { io: pty }), start(["sleep", "30"])])
    assert.deepEqual(yield* extras, alone)
  },

  *"tells a prompt from a sleep"({ start }) {
    skipUnless(linux, "only Linux shows what a process waits for")
    for (const io of [pipes(), pty]) {
      const job = yield* start("read -p 'Continue? ' answer; sleep 30; exit", { io })
      yield* until(job.tree.wantsInput)
      yield* job.type("y\n")
      yield* job.sleepers()
      assert.equal(yield* job.tree.wantsInput, false)
    }
  },
}
