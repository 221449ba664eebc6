import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { engines } from "../support/engines.ts"
import { slept } from "../support/processes.ts"
import { servicesOn, withServices } from "../support/services.ts"

const commands = [
  ["true"],
  ["echo out; exit 3"],
  ["echo err >/dev/stderr"],
  ["echo a; echo b >&2; echo c", { stderr: "merge" }],
  ["echo partial; kill -KILL $$"],
  ["kill -37 $$"],
  ["exit 143"],
  ["seq 100000"],
  ["printf '\\326\\320'"],
  ["printf '\\326\\320'", { encoding: "gbk" }],
  ["cat", { stdin: "made-up-secret and more", secrets: ["made-up-secret"] }],
  [`setsid sleep 60 & ${slept}; echo done`, { linger: 0 }],
  [["sleep", "60"], { timeout: 10 }],
  ["umask; pwd; trap; grep -E '^Sig(Blk|Ign)' /proc/self/status"],
  ["stty size; stty -a | grep -o ' iutf8'; echo $TERM; seq 3000", { pty: { cols: 100, rows: 30 } }],
  ["kill -TERM $$", { pty: true }],
  [["no-such-program"]],
  [["no-such-program"], { pty: true }],
  ["true", { cwd: "/no/such/folder" }],
]

/** Drops only pids, ids, times and usage, the log's path and the engine's name, and the `raw` of a stopped job. */
const comparable = ({
  pid: _pid,
  id: _id,
  startedAt: _at,
  usage: _usage,
  duration: _for,
  logPath,
  engine: _engine,
  raw: _raw,
  ...rest
}) => ({
  ...rest,
  logged: logPath !== undefined,
  leftovers: rest.leftovers.map(({ pid: _leftoverPid, ...leftover }) => leftover),
})

it.live("every engine gives the same results and errors", (context) =>
  Effect.gen(function* () {
    if (engines.length < 2) context.skip("this system has one engine")
    const [expected, actual] = yield* Effect.forEach(engines, ({ name }) =>
      withServices(servicesOn({ engine: name }), function* ({ shell }) {
        expect((yield* shell.run("true")).engine).toBe(name)
        return yield* Effect.forEach(commands, ([command, options]) =>
          Effect.match(shell.run(command, options), {
            onSuccess: comparable,
            onFailure: (error) => [error, error.message],
          }),
        )
      }),
    )
    expect(actual).toEqual(expected)
  }),
)
