// A `Redacted` in an `sh` template reaches its own shell, and no other process can read it on the way.
import { readFileSync } from "node:fs"
import { expect } from "@effect/vitest"
import { Effect, Redacted } from "effect"
import { pipeline, sh } from "effect-custody"
import { need } from "../support/machine.ts"
import { onEachEngine } from "../support/services.ts"

const secret = Redacted.make("made-up 'value'\n$x")
const { length } = Redacted.value(secret)

/** Scripts report what they saw as numbers, which are never masked. */
const numbersIn = (text) => text.match(/\d+/g).map(Number)

onEachEngine((test) => {
  test("a secret is not in its shell's arguments, alone or in a list", function* ({ shell, context }) {
    context.skip(process.platform !== "linux", "it reads /proc")
    const job = yield* shell.start(sh`a=${secret} b=${["x", secret]}; echo "\${#a} \${#b} $#"; read _`)
    expect((yield* job.expect({ text: "\n" })).output).toBe(`${length} ${length + 2} 0\n`)
    expect(readFileSync(`/proc/${job.pid}/cmdline`, "utf8")).not.toContain("made-up")
  })

  for (const name of ["bash", "dash", "zsh"]) {
    test(`${name} gets a secret of any size, and its children do not`, function* ({ shell, context }) {
      need(context, name)
      const long = Redacted.make("made-up-😀".repeat(12_000))
      const script = sh`for v in ${secret} ${Redacted.make("")} ${"plain"} ${long}; do printf %s "$v" | wc -c; done
        env | grep -c made-up; { cat /proc/$$/cmdline 2>/dev/null || ps -ww -o args= -p $$; } | grep -ac "made-[u]p.[^ ]*😀"; true`
      const text = yield* shell.string(script, { shell: name, wrap: (argv) => ["env", ...argv] })
      expect(numbersIn(text)).toEqual([length, 0, 5, 144_000, 0, 0])
    })
  }

  test("each stage of a pipeline gets only its own secrets", function* ({ shell }) {
    const count = ["sh", "-c", "cat; env | grep -c made-up; true"]
    const measure = (value) => sh`cat; printf %s ${value} | wc -c; env | grep -c made-up; true`
    const stages = pipeline(count, measure(secret), count, measure(Redacted.make("made-up-too")), count)
    expect(numbersIn(yield* shell.string(stages))).toEqual([0, length, 0, 0, 11, 0, 0])
  })

  test("a script whose secret a wrapper has dropped does not run", function* ({ shell }) {
    const result = yield* shell.run(sh`echo ran ${secret}${"\n"}`, { wrap: (argv) => ["env", "-i", ...argv] })
    expect(result).toMatchObject({ exitCode: 126, text: expect.stringMatching(/^The secrets .* wrapper .*\n$/) })
  })

  test("a key does not join a job that has another secret", function* ({ shell }) {
    const run = (value) => shell.run(sh`: ${Redacted.make(value)}`, { key: "once" })
    expect((yield* run("made-up-1")).id).toBe((yield* run("made-up-1")).id)
    expect(yield* Effect.flip(run("made-up-2"))).toMatchObject({ reason: "KeyConflict" })
  })

  test("a secret needs a POSIX shell, as any value does", function* ({ shell }) {
    expect(yield* Effect.flip(shell.run(sh`echo ${secret}`, { shell: "fish" }))).toMatchObject({ field: "shell" })
  })
})
