// The emulator loads once in a process, so this test has a file to itself.
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { makeEmulator } from "../../../packages/custody/src/output/screen/emulator.ts"

it.live("knows the width of an emoji, whatever lies in Node's pool of buffers", () =>
  Effect.gen(function* () {
    Buffer.poolSize = 16 << 20
    // It starts a new pool. Taken for the header of the Unicode tables, it says that they end at U+10000.
    const first = Buffer.allocUnsafe(1 << 20).fill(0)
    first.writeUInt32LE(0x10000, 0)
    first.writeUInt32LE(0xc770, 8)
    new Uint8Array(first.buffer).set(first.subarray(0, 12))

    const emulator = yield* makeEmulator({ cols: 10, rows: 2 })
    yield* emulator.write(Buffer.from("😀"))
    expect(emulator.screen().cursor.col).toBe(2)
    expect(Buffer.poolSize).toBe(16 << 20)
  }),
)
