// Any argument reaches a program as the same text, or is refused. Set SEED for other arguments.
import { existsSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect } from "@effect/vitest"
import { Effect, Result } from "effect"
import { sh } from "effect-custody"
import { random } from "../../../support/random.ts"
import { printed, shim, testOn } from "../machine.ts"

const seed = Number(process.env.SEED ?? 2026)

const pieces = [
  ...Array.from('""\\\\  \t\'&|<>^()!,;=*?[]{}~@$`#/:.-+aZ0é中😀'),
  "!PATH!",
  "C:\\",
  '\\"',
  "& echo >injected &",
  '" & echo >injected & "',
  "{a,b}",
  "*.txt",
]

/** What a batch file is refused, which would leave it little else if every round had these. */
const refusable = [
  ["%", "%PATH%", "%1", "%*"],
  ["\n", "\r", "\r\n"],
]

const wordsFrom = ({ list, pick }, alphabet) => Array.from({ length: 12 }, () => list(7, () => pick(alphabet)).join(""))

const targets = {
  "a program": { command: (words) => ["args", ...words] },
  "a program, with Node's own parser": {
    rounds: 4,
    command: (words) => [process.execPath, "print.js", ...words],
  },
  "a .cmd shim": { command: (words) => ["./shim", ...words], refuses: /[%\r\n]/ },
  "bash, as sh values": {
    command: (words) => sh`printf '%s\0' ${words}`,
    parse: (stdout) => stdout.split("\0").slice(0, -1),
  },
  "bash, with MSYS=noglob": {
    rounds: 8,
    command: (words) => sh`printf '%s\0' ${words}`,
    parse: (stdout) => stdout.split("\0").slice(0, -1),
    env: { MSYS: "noglob" },
  },
}

describe.each(["supervisor", "node"])("%s", (engine) => {
  for (const [name, { command, parse = printed, refuses, env, rounds = 24 }] of Object.entries(targets)) {
    testOn(engine)(`seed ${seed}: ${name}`, function* ({ shell, folder }) {
      shim(join(folder, "shim.cmd"))
      writeFileSync(
        join(folder, "print.js"),
        "for (const word of process.argv.slice(2)) console.log(JSON.stringify(word))",
      )
      const source = random(seed + engine.length)
      // The engines share the quoting, so the second needs fewer rounds.
      for (let round = 0; round < (engine === "node" ? rounds / 4 : rounds); round++) {
        const words = wordsFrom(source, round % 4 === 3 ? [...pieces, ...refusable[(round >> 2) % 2]] : pieces)
        const outcome = yield* Effect.result(shell.run(command(words), { cwd: folder, env }))
        if (refuses?.test(words.join(""))) expect(Result.isFailure(outcome) && outcome.failure.code).toBe("EINVAL")
        else expect(parse(Result.getOrThrow(outcome).stdout)).toEqual(words)
        expect(existsSync(join(folder, "injected"))).toBe(false)
      }
    })
  }
})
