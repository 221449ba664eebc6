// Files that are handed to the child.
import assert from "node:assert/strict"
import { execFileSync } from "node:child_process"
import { readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { Effect, Fiber } from "effect"
import { scratch, until } from "../../support/machine.ts"
import { childrenOf, exited, linux, pipes, skipUnless } from "./harness.ts"

export const file = (path, mode = "truncate") => ({ _tag: "File", path, mode })

/** A folder that holds the file "old". */
const site = Effect.map(scratch, (cwd) => {
  writeFileSync(join(cwd, "old"), "old text\n")
  return { cwd, text: (name) => readFileSync(join(cwd, name), "utf8") }
})

const waitsForFifo = () => childrenOf(process.pid, "custody-fifo").length > 0

export const files = {
  *"are read, truncated and appended to by the child itself"({ start }) {
    const { cwd, text } = yield* site
    const io = pipes(file("old", "read"), file("out"), file("log", "append"))
    for (const script of ["cat; echo a longer text", "[ -f /dev/stdin -a -f /dev/stdout ] && cat"]) {
      const job = yield* start(`${script}; echo e >&2`, { cwd, io, pipeTo: script.startsWith("cat") ? [["cat"]] : [] })
      yield* job.finish
      assert.deepEqual([job.tree.inputs.size, job.tree.outputs.size], [0, 0])
    }
    assert.deepEqual([text("out"), text("log")], ["old text\n", "e\ne\n"])
  },

  *"take stdout and stderr together, by any name"({ start }) {
    const { cwd, text } = yield* site
    symlinkSync("old", join(cwd, "link"))
    const job = yield* start("echo one; echo two >&2; echo three", {
      cwd,
      io: pipes("ignore", file("old"), file("link")),
    })
    yield* job.finish
    assert.equal(text("old"), "one\ntwo\nthree\n")
  },

  *"are named when they cannot be opened"({ refusal }) {
    const { cwd } = yield* site
    for (const [fds, code, pattern] of [
      [[file("none", "read"), "ignore"], "ENOENT", /\/none cannot be opened for reading \(no such file/i],
      [["ignore", file("none/out")], "ENOENT", /\/none\/out cannot be opened for writing/],
      [[file(cwd, "read"), "ignore"], "EISDIR", /directory/],
    ]) {
      const error = yield* refusal(["cat"], { cwd, io: pipes(fds[0], fds[1], "ignore") })
      assert.deepEqual([error.reason, error.code], ["BadFile", code])
      assert.match(error.message, pattern)
    }
  },

  *"are neither truncated nor made by a start that is refused"({ refusal }) {
    const { cwd, text } = yield* site
    const tools = yield* scratch
    writeFileSync(join(tools, "bare"), "echo\n", { mode: 0o755 })
    for (const name of ["old", "new"]) {
      const io = pipes("ignore", file(join(cwd, name)), "ignore")
      for (const [argv, options, reason] of [
        [["no-such-program"], {}, "NotFound"],
        [[join(tools, "bare")], {}, "NotExecutable"],
        [["true"], { cwd: join(cwd, "none") }, "BadCwd"],
        [["true"], { pipeTo: [["no-such-program"]] }, "NotFound"],
        [["true"], { io: pipes("ignore", file(name), file("none/log")) }, "BadFile"],
        [["true"], { io: pipes(file("old", "read"), file(name), file("./old")) }, "BadFile"],
      ]) {
        assert.equal((yield* refusal(argv, Object.assign({ cwd, io }, options))).reason, reason)
        assert.deepEqual([readdirSync(cwd), text("old")], [["old"], "old text\n"])
      }
    }
  },

  *"may be devices"({ start }) {
    const quiet = yield* start("cat; echo x", { io: pipes(file("/dev/null", "read"), file("/dev/null"), "output") })
    assert.deepEqual(yield* quiet.finish, exited(0))
  },

  *"may be a full device, which fails the write"({ start }) {
    skipUnless(linux, "only Linux has /dev/full")
    const full = yield* start("echo x", { io: pipes("ignore", file("/dev/full"), "output") })
    assert.deepEqual(yield* full.finish, exited(1))
    assert.match(full.text(2), /No space left/)
  },

  *"may be FIFOs, whichever side comes first"({ start }) {
    const cwd = yield* scratch
    execFileSync("mkfifo", [join(cwd, "fifo")])
    const sides = [
      start(["wc", "-c"], { cwd, io: pipes(file("fifo", "read"), "output", "output") }),
      start("sleep .05; head -c 1000000 /dev/zero", { cwd, io: pipes("ignore", file("fifo"), "output") }),
    ]
    for (const [early, late] of [sides, sides.toReversed()]) {
      yield* until(() => !waitsForFifo())
      const waiting = yield* Effect.forkChild(early)
      yield* until(waitsForFifo)
      const jobs = [yield* late, yield* Fiber.join(waiting)]
      for (const job of jobs) assert.deepEqual([yield* job.finish, job.text(2)], [exited(0), ""])
      assert.equal(
        jobs
          .find(({ tree }) => tree.outputs.has(1))
          .text()
          .trim(),
        "1000000",
      )
    }
  },

  *"leave nothing behind when the wait for a FIFO is interrupted"({ start }) {
    const cwd = yield* scratch
    execFileSync("mkfifo", [join(cwd, "fifo")])
    const waiting = yield* Effect.forkChild(start(["true"], { cwd, io: pipes("ignore", file("new"), file("fifo")) }))
    yield* until(waitsForFifo)
    yield* Fiber.interrupt(waiting)
    assert.deepEqual(readdirSync(cwd), ["fifo"])
  },
}
