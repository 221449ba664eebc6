// What goes into frames comes out the same, and no frame is large.
import { Duration, Redacted } from "effect"
import { expect, it } from "vitest"
import { encodeMessage, headerBytes, MessageDecoder } from "../../../packages/custody/src/remote/wire/frames.ts"
import { random } from "../../support/random.ts"

const decoder = new MessageDecoder()

const cross = (message) => {
  const frames = encodeMessage(message).map((make) => Buffer.concat(make()))
  const decoded = frames.map((frame) => decoder.decode(frame.subarray(0, headerBytes), frame.subarray(headerBytes)))
  expect(decoded.slice(0, -1).filter((piece) => piece !== undefined)).toEqual([])
  return { message: decoded.at(-1), longest: Math.max(...frames.map(({ length }) => length)) }
}

it("carries what JSON cannot, and leaves a user's own keys and text alone", () => {
  const env = JSON.parse('{ "$": "x", "__proto__": "y", "piece": "{\\"$\\":[" }')
  const values = [
    undefined,
    Infinity,
    5n,
    new Date(7),
    /a+/giu,
    new URL("http://localhost/a"),
    Duration.infinity,
    Duration.millis(3),
  ]
  const message = { values, env, bytes: [Buffer.of(0, 255), Uint8Array.of(1), Buffer.of()], text: "\ud800\0" }
  expect(cross(message).message).toStrictEqual(message)
  expect(Redacted.value(cross([Redacted.make("made-up")]).message[0])).toBe("made-up")
})

it("sends large values, and many of middle size, in pieces", () => {
  const noise = Buffer.alloc(5 * 2 ** 20, random(24).bytes(9973))
  // The pairs of surrogates begin at odd places, so each piece ends in the middle of one.
  const texts = [`x${"😀".repeat(2 ** 21)}`, "\0".repeat(3 * 2 ** 20), ...Array(40).fill("é".repeat(200_000))]
  const { message, longest } = cross({ noise, texts })
  expect([noise.equals(message.noise), texts.every((text, index) => text === message.texts[index])]).toEqual([
    true,
    true,
  ])
  expect(longest).toBeLessThan(2 * 2 ** 20)
})
