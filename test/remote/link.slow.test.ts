// What a link through a command carries, and what it refuses.
import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Layer, Redacted, Stream } from "effect"
import { Jobs, PtyCapture } from "effect-custody"
import * as Remote from "effect-custody/remote"
import * as Spawner from "effect-custody/spawner"
import { scratch } from "../support/machine.ts"
import { withServices } from "../support/services.ts"
import { ownRuntimeFolder, serveCommand } from "../support/transports.ts"
import { connect, gone } from "./support.ts"

ownRuntimeFolder()

const test = (name, options, body) =>
  it.live(name, () =>
    Effect.flatMap(scratch, (logDir) =>
      withServices(Remote.layer({ command: serveCommand(), logDir, ...options }), body, { logDir }),
    ).pipe(Effect.scoped),
  )

const refusal = (options) => Effect.flip(Effect.scoped(Layer.build(Remote.layer(options))))

it.live("bad options and commands that reach no server are named", () =>
  Effect.gen(function* () {
    const cases = [
      [{}, "give command or daemon: true"],
      [{ daemon: true, command: ["x"] }, "give command or daemon: true"],
      [{ command: "ssh box" }, "Invalid command: expected a program and its arguments"],
      [{ daemon: true, keepFor: "1 minute" }, "it needs client"],
      [{ daemon: true, client: "a", keepFor: Infinity }, "Invalid keepFor: expected a finite duration"],
      [{ daemon: true, keepfor: 1 }, "Invalid keepfor: there is no such option"],
      [{ command: ["no-such-program"] }, "no-such-program: not found"],
      [{ command: ["sh", "-c", "echo denied >&2; exit 255"] }, 'closed the connection. The command said: "denied"'],
      [{ command: ["sh", "-c", "printf 'Hi\\033[2J\\n'; cat >/dev/null"] }, 'began with "Hi\\u001b[2J", which is not'],
      [{ command: ["sh", "-c", "cat >/dev/null"], linkTimeout: 500 }, "was silent for 500 ms"],
    ]
    for (const [options, words] of cases) expect((yield* refusal(options)).message).toContain(words)
  }),
)

describe.runIf(process.platform === "linux")("at the far end of a command", () => {
  const far = ["env", "-C", "/usr", "-u", "VITEST", "FAR=away", "PWD=/usr", ...serveCommand(["/bin/cat"])]

  test("a job gets that end's environment and folder", { command: far }, function* ({ shell }) {
    const script = "echo $FAR ${VITEST-none} $OWN $PWD"
    expect(yield* shell.string(script, { cwd: "bin", env: { OWN: "mine" }, timeout: Infinity })).toBe(
      "away none mine /usr/bin",
    )
  })

  test("only that end approves a capture", { command: far, approved: ["/bin/cat", "/bin/echo"] }, function* () {
    const pty = yield* PtyCapture
    expect((yield* pty.capture({ executable: "/bin/cat", events: [{ keys: ["Ctrl+D"] }] })).exitCode).toBe(0)
    for (const service of [pty, yield* PtyCapture.approving(["/bin/echo"])]) {
      expect(yield* Effect.flip(service.capture({ executable: "/bin/echo" }))).toMatchObject({
        reason: "NotApproved",
        message: expect.stringContaining("custody serve --approve"),
      })
    }
  })

  test("what cannot cross is a typed error, and the link goes on", {}, function* ({ shell, jobs }) {
    for (const options of [
      { stdio: "inherit" },
      { stdout: { file: "/dev/stdout" } },
      { stdin: { file: "/dev/fd/20" } },
    ])
      expect(yield* Effect.flip(shell.run("true", options))).toMatchObject({ _tag: "Unavailable", reason: "Remote" })
    const job = yield* shell.start("cat")
    const spawner = Effect.provideService(Effect.scoped(Layer.build(Spawner.layerFromJobs)), Jobs, jobs)
    expect(String(yield* Effect.exit(spawner))).toContain("its jobs run in another process")
    expect((yield* job.stop()).status).toBe("stopped")
  })

  test("input of any size crosses whole", {}, function* ({ shell }) {
    expect(yield* shell.string("wc -c", { stdin: new Uint8Array(70 * 2 ** 20) })).toBe(`${70 * 2 ** 20}`)
    expect(yield* shell.string("wc -l", { stdin: Stream.map(Stream.range(1, 20_000), (n) => `${n}\n`) })).toBe("20000")
  })

  test(
    "a secret is masked before it is stored, and crosses the link only as data",
    {},
    function* ({ shell, folder, logDir }) {
      const tapped = ["sh", "-c", `"$@" | tee ${folder}/sent`, "sh", ...serveCommand()]
      const options = { env: { TOKEN: Redacted.make("made-up-token") } }
      expect(yield* shell.string("echo $TOKEN", options)).toBe("made-up-token")
      yield* withServices(Remote.layer({ command: tapped, logDir }), function* ({ shell }) {
        const job = yield* shell.start("echo $TOKEN; exec sleep 60", options)
        yield* job.waitFor({ text: "\n" })
        yield* Stream.runHead(job.output)
      })
      const files = [join(folder, "sent"), ...readdirSync(logDir).map((name) => join(logDir, name))]
      const texts = files.map((file) => readFileSync(file, "latin1"))
      expect(texts.filter((text) => text.includes("[REDACTED]"))).toHaveLength(2)
      expect(texts.join()).not.toContain("made-up-token")
    },
  )

  test("a scope does not close before what is bound to its job is released", {}, function* ({ shell }) {
    const order = []
    const slowly = Effect.andThen(
      shell.run("true").pipe(Effect.orDie),
      Effect.sync(() => order.push("released")),
    )
    yield* Effect.gen(function* () {
      const job = yield* shell.start("cat")
      yield* Effect.all([job.bind(Effect.addFinalizer(() => slowly)), job.endInput, job.wait])
    }).pipe(Effect.scoped)
    expect(order).toEqual(["released"])
  })

  const counting = ["sh", "-c", 'echo x >>"$0"; export SERVER=$$; exec "$@"']

  it.live("Ctrl+C does not cut the link, and after a cut all callers share one new link, with its environment", () =>
    Effect.gen(function* () {
      const logins = join(yield* scratch, "logins")
      const { shell } = yield* connect({ command: [...counting, logins, ...serveCommand()] })
      const [first, job] = [yield* shell.string("echo $SERVER"), yield* shell.start("cat")]
      process.kill(Number(first), "SIGINT")
      yield* Effect.andThen(job.write("alive\n"), job.expect({ text: "alive" }))
      expect(yield* shell.string("echo $SERVER")).toBe(first)

      process.kill(Number(first), "SIGKILL")
      yield* job.wait
      const later = yield* Effect.replicateEffect(shell.string("echo $SERVER"), 4, { concurrency: 4 })
      expect([new Set([first, ...later]).size, later.includes(first), readFileSync(logins, "utf8")]).toEqual([
        2,
        false,
        "x\nx\n",
      ])
    }).pipe(Effect.scoped),
  )

  test(
    "a server that goes silent fails its jobs",
    { linkTimeout: "10 seconds", engine: "node" },
    function* ({ shell }) {
      const job = yield* shell.start("echo $PPID.; exec sleep 60")
      const server = Number((yield* job.expect({ text: /\d+(?=\.)/ })).match)
      const result = yield* Effect.forkChild(job.wait)
      process.kill(server, "SIGSTOP")
      expect((yield* Fiber.join(result)).error.message).toContain("was silent for 10000 ms")
      yield* gone(server, job.pid)
    },
  )
})
