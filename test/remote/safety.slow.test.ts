// Who can reach the sockets, and what a bad client can do to the others.
import { spawnSync } from "node:child_process"
import { once } from "node:events"
import { chmodSync, chownSync, mkdirSync, readdirSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs"
import { connect as connectSocket, createServer } from "node:net"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Stream } from "effect"
import * as Remote from "effect-custody/remote"
import { alive, scratch, until } from "../support/machine.ts"
import { random } from "../support/random.ts"
import { servicesOn } from "../support/services.ts"
import { cli, ownRuntimeFolder } from "../support/transports.ts"
import { connect, daemonsOf, daemonSocket, gone } from "./support.ts"

const runtime = ownRuntimeFolder()

const test = (name, body) =>
  it.live(name, (context) =>
    Effect.scoped(Effect.gen(() => body(context))).pipe(
      Effect.andThen(until(() => daemonsOf(runtime).length === 0, "the daemon to leave")),
      Effect.ensuring(Effect.sync(() => rmSync(runtime.sockets, { recursive: true, force: true }))),
    ),
  )

const greeting = "effect-custody protocol 4\n"

const frame = (message) => {
  const text = Buffer.from(typeof message === "string" ? message : JSON.stringify(message))
  const header = Buffer.alloc(8)
  header.writeUInt32BE(text.length)
  return Buffer.concat([header, text])
}

const owner = (logDir) => frame({ _tag: "Owner", keepFor: 0, linkTimeout: "Infinity", limits: {}, secrets: [], logDir })
const request = (id, tag, payload) => frame({ _tag: "Request", id, tag, payload, headers: [] })

const startOf = (argv, io = { _tag: "Pipes", session: "own", fds: ["ignore", "output", "output"] }) => ({
  job: 1,
  wantsOutput: false,
  decidesLeftovers: false,
  plan: {
    kind: "shell",
    command: "x",
    linger: 0,
    log: "spill",
    secrets: [],
    spec: { argv, cwd: "/", env: {}, grace: 0, io, client: { umask: 0o022 } },
  },
})

/** A client that sends these bytes. `heard` is all that it has been sent. */
const raw = (path, ...parts) =>
  Effect.acquireRelease(
    Effect.sync(() => {
      const socket = Object.assign(connectSocket(path), { heard: "" })
      socket.on("error", () => {}).on("data", (bytes) => (socket.heard += bytes.toString("latin1")))
      for (const part of parts) socket.write(part)
      return socket
    }),
    (socket) => Effect.sync(() => socket.destroy()),
  )

describe.runIf(process.platform === "linux")("the sockets", () => {
  test("a folder that is open, a link or a file is refused by both sides, by name", function* () {
    const elsewhere = yield* scratch
    const flaws = {
      "can be entered by other users": () => [mkdirSync(runtime.sockets), chmodSync(runtime.sockets, 0o755)],
      "is a link or a file": () => symlinkSync(elsewhere, runtime.sockets),
      "a file": () => writeFileSync(runtime.sockets, ""),
    }
    for (const [words, make] of Object.entries(flaws)) {
      make()
      const refusal = { _tag: "Unavailable", message: expect.stringContaining(words) }
      expect(yield* Effect.flip(connect())).toMatchObject(refusal)
      expect(yield* Effect.flip(Layer.build(Layer.provide(Remote.serve, servicesOn())))).toMatchObject(refusal)
      const daemon = spawnSync(process.execPath, [cli, "serve", "--daemon"], { encoding: "utf8" })
      expect([daemon.status, daemon.stderr]).toEqual([2, expect.stringContaining(words)])
      rmSync(runtime.sockets, { recursive: true })
    }
    expect(readdirSync(elsewhere)).toEqual([])
  })

  test("another user's folder or socket is refused, and so is another user", function* (context) {
    if (process.getuid() !== 0) return context.skip("only root can act as another user")
    mkdirSync(runtime.sockets, { mode: 0o700 })
    chownSync(runtime.sockets, 65534, 65534)
    expect((yield* Effect.flip(connect())).message).toContain("is another user's")
    chownSync(runtime.sockets, 0, 0)

    const { shell } = yield* connect()
    const socket = daemonSocket(runtime)
    expect([runtime.sockets, socket].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600])
    // So that it is our own folder which keeps the other user out, and not the one above it.
    chmodSync(runtime.path, 0o755)
    const knock = ["perl", "-MIO::Socket::UNIX", "-e", "print IO::Socket::UNIX->new(shift) ? 'in' : $!", socket]
    expect(yield* shell.string(knock, { env: { LC_ALL: "C" } })).toBe("in")
    expect(yield* shell.string(knock, { env: { LC_ALL: "C" }, cwd: "/", uid: 65534, gid: 65534 })).toBe(
      "Permission denied",
    )
    chownSync(socket, 65534, 65534)
    expect((yield* Effect.flip(connect())).message).toContain("is not a socket of this user's")
  })

  test("another version of the protocol is told so, either way round, and kills nothing", function* () {
    const { shell, close } = yield* connect({ client: "app" })
    const job = yield* shell.start("sleep 60")
    const hello = frame({ _tag: "Owner", client: "app", keepFor: 0 })
    const newer = yield* raw(daemonSocket(runtime), "effect-custody protocol 5\n", hello)
    yield* until(() => newer.readableEnded)
    expect([newer.heard, (yield* job.info).status]).toEqual([greeting, "running"])
    yield* close

    const server = createServer((socket) =>
      socket
        .on("error", () => {})
        .end("effect-custody protocol 5\n")
        .resume(),
    )
    yield* Effect.addFinalizer(() => Effect.sync(() => server.close()))
    yield* Effect.promise(() => once(server.listen(join(runtime.sockets, "daemon-9.sock")), "listening"))
    expect((yield* Effect.flip(connect())).message).toBe(
      "The daemon speaks version 5 of the protocol, and this side 4. Use one release on both.",
    )
  })

  test("malformed clients are dropped or refused, and harm no other", function* () {
    const { shell } = yield* connect()
    const [job, logDir, path] = [yield* shell.start("cat"), yield* scratch, daemonSocket(runtime)]
    const { bytes } = random(17)
    for (const parts of [
      ["GET / HTTP/1.1\r\n"],
      [greeting, Buffer.alloc(8, 255)],
      [greeting, frame("{")],
      [greeting, frame("null")],
      [greeting, owner(logDir), frame({ _tag: "Eof" })],
      [greeting, owner(logDir), frame("[".repeat(100_000))],
      ...Array.from({ length: 10 }, () => [greeting, owner(logDir), frame(`x${bytes(300).toString()}`)]),
    ]) {
      const client = yield* raw(path, ...parts)
      yield* until(() => client.readableEnded, "the daemon to hang up")
    }

    const ofTheDaemon = { _tag: "Pipes", session: "host", fds: [0, 1, 2] }
    const calls = [
      ["job.stop", { job: 1, args: [{}] }],
      ["start", startOf(["/bin/true"], ofTheDaemon)],
      ["start", startOf([])],
      ["job.write", { job: "1", args: [{ $: ["bytes", -5, 1e99] }] }],
      ["constructor", {}],
    ]
    const client = yield* raw(
      path,
      greeting,
      owner(logDir),
      ...calls.map(([tag, payload], id) => request(id, tag, payload)),
    )
    yield* until(() => client.heard.match(/"Die"/g)?.length === calls.length, "each call to fail")
    yield* job.write("alive\n")
    yield* job.expect({ text: "alive" })
  })

  test("a client that stops reading slows only its own job, which ends when it goes", function* () {
    const { shell } = yield* connect()
    const stalled = yield* raw(daemonSocket(runtime), greeting, owner(yield* scratch))
    stalled.write(request(0, "start", startOf(["/usr/bin/timeout", "60", "/usr/bin/yes"])))
    const pid = Number(yield* until(() => /"value":\{[^}]*"pid":(\d+)/.exec(stalled.heard)?.[1], "the start"))
    stalled.pause()
    stalled.write(request(1, "job.stdout", { job: 1, args: [] }))
    for (let id = 2; id < 40; id++) stalled.write(request(id, "job.read", { job: 1, args: [{ maxBytes: 1 << 20 }] }))
    expect(yield* Stream.runCount(shell.lines("seq 200000"))).toBe(200_000)
    expect(alive(pid)).toBe(true)
    stalled.destroy()
    yield* gone(pid)
  })

  test("a host that merely serves starts nothing, and its socket goes with its layer", function* () {
    const marker = join(yield* scratch, "ran")
    const start = request(0, "start", startOf(["/usr/bin/touch", marker]))
    yield* Effect.gen(function* () {
      yield* Layer.build(Layer.provide(Remote.serve, servicesOn()))
      const path = join(runtime.sockets, readdirSync(runtime.sockets)[0])
      const [asOwner, asViewer] = [
        yield* raw(path, greeting, owner(), start),
        yield* raw(path, greeting, frame({ _tag: "Viewer" }), start),
      ]
      yield* until(() => asOwner.heard.includes("starts none") && asViewer.heard.includes("Unknown request tag: start"))
    }).pipe(Effect.scoped)
    expect([statSync(marker, { throwIfNoEntry: false }), readdirSync(runtime.sockets)]).toEqual([undefined, []])
  })
})
