// Real programs with default options: their data is exact, and what they leave running is not undone.
import { randomBytes } from "node:crypto"
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Redacted, Stream } from "effect"
import { layer } from "effect-custody"
import { freePort } from "../../packages/tools/freePort.ts"
import { sshdPath, startSshd } from "../../packages/tools/ssh/sshd.ts"
import { alive, need, until, untilFile } from "../support/machine.ts"
import { engines } from "../support/engines.ts"
import { withServices } from "../support/services.ts"
import { ownRuntimeFolder, through } from "../support/transports.ts"

ownRuntimeFolder()

const layers = [
  ...engines.map(({ name }) => [`on the ${name} engine`, () => layer({ engine: name })]),
  ["through the daemon", through("daemon")],
  ["through stdio", through("stdio")],
]

const env = { PGPASSWORD: Redacted.make("postgres") }

/** Answers each framed request with its parameters. */
const echoServer = `let rest = Buffer.alloc(0)
process.stdin.on("data", (data) => {
  rest = Buffer.concat([rest, data])
  for (let head; (head = /^Content-Length: (\\d+)\\r\\n\\r\\n/.exec(rest.toString("latin1", 0, 40))); ) {
    const end = head[0].length + Number(head[1])
    if (rest.length < end) return
    const { id, params } = JSON.parse(rest.subarray(head[0].length, end))
    const body = JSON.stringify({ jsonrpc: "2.0", id, result: params })
    process.stdout.write("Content-Length: " + Buffer.byteLength(body) + "\\r\\n\\r\\n" + body)
    rest = rest.subarray(end)
  }
})`

const framed = (message) => {
  const body = JSON.stringify({ jsonrpc: "2.0", ...message })
  return `Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`
}

describe.each(layers)("%s", (where, services) => {
  // A program that writes its title over its environment has hidden from the node engine, which knows it by that.
  const seesTitled = !where.includes("node")

  const test = (name, body) => it.live(name, (context) => withServices(services(), body, { context }))

  test("tar into tar keeps a file that holds the secret", function* ({ shell, folder: cwd }) {
    const dump = Buffer.concat(Array.from({ length: 3000 }, () => [randomBytes(999), Buffer.from("postgres")]).flat())
    for (const name of ["from", "to"]) mkdirSync(join(cwd, name))
    writeFileSync(join(cwd, "from/postgres.dump"), dump)
    const stdin = shell.stream(["tar", "-cC", "from", "."], { cwd, env })
    expect(yield* shell.string(["tar", "-xvC", "to"], { cwd, env, stdin })).toContain("postgres.dump")
    expect(readFileSync(join(cwd, "to/postgres.dump")).equals(dump)).toBe(true)
  })

  test("a JSON-RPC server keeps its frames, and its log is masked", function* ({ shell }) {
    const job = yield* shell.start([process.execPath, "-e", echoServer], { env })
    const all = Array.from({ length: 200 }, (_, id) => ({ id, value: [`postgres:${id}`, "é".repeat(id * 7)] }))
    const heard = yield* Effect.forkChild(Stream.mkString(Stream.decodeText(job.stdout)))
    for (const { id, value } of all) yield* job.write(framed({ id, method: "echo", params: value }))
    yield* job.endInput
    expect((yield* Fiber.join(heard)) === all.map(({ id, value }) => framed({ id, result: value })).join("")).toBe(true)
    expect((yield* job.tail(1)).text).toContain("[REDACTED]:199")
  })

  test("megabytes that a reader sorts after the command's end are whole", function* ({ shell, folder: cwd }) {
    expect(yield* shell.string("seq 2000000 > >(sort -r | tail -1)")).toBe("1")
    yield* shell.run("seq 3000000 > >(LC_ALL=C sort -r | gzip -1 >s.gz)", { cwd })
    expect(Number(yield* shell.string("gunzip <s.gz | wc -l", { cwd }))).toBe(3_000_000)
  })

  test("and so is what it writes while the host blocks", function* ({ shell }) {
    const blocking = setInterval(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100), 1)
    const whole = Effect.ensuring(
      shell.string("exec > >(tac); seq 1500000"),
      Effect.sync(() => clearInterval(blocking)),
    )
    expect((yield* whole).length).toBe(10_888_895)
  })

  it.live("redis answers until the layer closes", (context) =>
    Effect.gen(function* () {
      need(context, "redis-server")
      const pid = yield* withServices(services(), function* ({ shell, folder: cwd }) {
        const port = `${yield* freePort}`
        const flags = ["--bind", "127.0.0.1", "--port", port, "--save", "", "--pidfile", join(cwd, "pid")]
        if (!seesTitled) flags.push("--set-proc-title", "no")
        yield* shell.string(["redis-server", "--daemonize", "yes", ...flags], { cwd })
        const ping = Effect.map(shell.run(["redis-cli", "-p", port, "ping"]), ({ stdout }) => stdout === "PONG\n")
        yield* until(ping, "redis to answer")
        return Number(readFileSync(join(cwd, "pid"), "utf8"))
      })
      expect(alive(pid)).toBe(false)
    }),
  )

  test("the gc of a commit finishes", function* ({ shell, folder: cwd, context }) {
    need(context, "git")
    const options = { cwd, env: { GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" } }
    yield* shell.string("git init -q && for n in $(seq 9000); do echo $n >$n; done && git add .", options)
    const commit = "git -c user.name=Test -c user.email=test@example.com commit -qm all"
    const { leftovers } = yield* shell.run(commit, options)
    expect(leftovers.filter(({ action }) => action !== "release")).toEqual([])
    yield* until(() => !leftovers.some(({ pid }) => alive(pid)), "the gc to end")
    expect(yield* shell.string(["git", "count-objects", "-v"], options)).toMatch(/^count: 0\n[^]*in-pack: 9002/)
  })

  test("an ssh master outlives the timeout of the command that became it", function* ({ shell, context }) {
    need(context, sshdPath)
    const { ssh, folder } = yield* startSshd
    const sharing = ["ssh", "-o", "ControlMaster=auto", "-o", "ControlPersist=30", "-S", join(folder, "master")]
    const shared = (line) => [...sharing, ...ssh(line).slice(1)]
    const go = join(folder, "go")
    const first = yield* shell.start(shared(`echo up; ${untilFile(go)}`))
    yield* first.expect({ text: "up" })
    const second = yield* shell.start(shared(`echo up; ${untilFile(go)}; echo whole`))
    yield* second.expect({ text: "up" })

    yield* first.setTimeout(0)
    const { stopReason, leftovers } = yield* first.wait
    expect(stopReason).toBe("timeout")
    if (seesTitled) expect(leftovers).toMatchObject([{ action: "release" }])
    writeFileSync(go, "")
    expect(yield* second.wait).toMatchObject({ exitCode: 0, stdout: "up\nwhole\n" })
    yield* shell.string([...sharing, "-O", "exit", "far"])
    yield* until(
      () => !existsSync(join(folder, "master")) && !leftovers.some(({ pid }) => alive(pid)),
      "the master to end",
    )
  })
})
