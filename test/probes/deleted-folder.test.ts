import { mkdirSync, rmdirSync } from "node:fs"
import { join } from "node:path"
import { expect } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { layer } from "effect-custody"
import { layerFromJobs } from "effect-custody/spawner"
import { ChildProcess } from "effect/process"
import { onEachEngine } from "../support/services.ts"

onEachEngine((test) => {
  test("a host whose folder is deleted runs nothing in another one", function* ({ shell, folder }) {
    const [home, doomed] = [process.cwd(), join(folder, "doomed")]
    yield* Effect.addFinalizer(() => Effect.sync(() => process.chdir(home)))
    mkdirSync(doomed)
    process.chdir(doomed)
    rmdirSync(doomed)
    for (const cwd of [undefined, ".", "test", ".."]) {
      expect(yield* Effect.flip(shell.run("pwd", { cwd }))).toMatchObject({ _tag: "SpawnError", reason: "BadCwd" })
    }
    const spawned = Effect.provide(ChildProcess.make("pwd", []), layerFromJobs)
    expect((yield* Effect.flip(spawned)).reason._tag).toBe("NotFound")
    expect((yield* Effect.flip(Layer.build(layer({ logDir: "logs" })))).field).toBe("logDir")
    expect(yield* shell.string("pwd", { cwd: folder })).toBe(folder)
  })
})
