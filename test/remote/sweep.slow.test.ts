// The sweep, with real processes at the far end of each transport. Each run has a connection of its own.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { join } from "node:path"
import { afterAll, beforeAll, describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Logger, ManagedRuntime } from "effect"
import * as Remote from "effect-custody/remote"
import { sweep } from "effect-custody/testing"
import { check, programs } from "../probes/sweeps.ts"
import { ownRuntimeFolder } from "../support/transports.ts"

const runtime = ownRuntimeFolder()

const pipeTo = `$s = IO::Socket::UNIX->new(shift) or die; $parent = fork;
  ($from, $to) = $parent ? ($s, STDOUT) : (STDIN, $s);
  syswrite $to, $bytes while sysread $from, $bytes, 65536;
  $parent ? (close STDOUT, wait) : shutdown $s, 1`

const transports = {
  daemon: () => ({ daemon: true }),
  stdio: () => ({ command: ["perl", "-MIO::Socket::UNIX", "-e", pipeTo, join(runtime.path, "servers")] }),
}

const swept = {
  run: ["interrupt"],
  "detachOnSuccess under scoped": undefined,
  bind: ["interrupt"],
  "a restart": ["interrupt"],
}

describe.runIf(process.platform === "linux")("the sweep", () => {
  let servers, client
  beforeAll(async () => {
    servers = spawn(process.execPath, [join(import.meta.dirname, "fixtures/servers.ts"), join(runtime.path, "servers")])
    client = ManagedRuntime.make(Remote.layer({ daemon: true }))
    await Promise.all([once(servers.stdout, "data"), client.context()])
  })
  afterAll(() => Promise.all([client.dispose(), once(servers.stdin.end() && servers, "exit")]))

  for (const [transport, options] of Object.entries(transports)) {
    for (const [name, faults] of Object.entries(swept)) {
      it.live(
        `through ${transport}, ${name} survives ${faults?.join(" and ") ?? "every fault"} at every step`,
        () =>
          Effect.gen(function* () {
            const { program, keeps } = programs[name]
            // The leak check finds the far end's processes by this variable.
            const env = () => ({ EFFECT_CUSTODY_LEAK_CHECK: process.env.EFFECT_CUSTODY_LEAK_CHECK })
            const remote = Layer.suspend(() => Remote.layer({ ...options(), env: env(), log: false }))
            const layer = Layer.provide(remote, Logger.layer([]))
            const { runs } = yield* sweep({ layer, program, faults, check: check(keeps), settle: 15_000 })
            expect(runs).toBeGreaterThan(100)
          }),
        900_000,
      )
    }
  }
})
