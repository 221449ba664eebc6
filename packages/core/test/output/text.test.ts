import { expect, it } from "@effect/vitest"
import { random } from "../../../../test/support/random.ts"
import { Head, Tail } from "../../src/output/buffers.ts"
import { Streams } from "../../src/output/Streams.ts"
import { plainText } from "../../src/output/text/text.ts"
import { Transcript } from "../../src/output/text/Transcript.ts"

it.each([
  ["\x1b[1;31mred\x1b[0m\r\n", "red\n"],
  ["10%\r50%\r100%\r\n", "100%\n"],
  ["working\r", "working"],
  ["spinner\r\x1b[K\ndone", "\ndone"],
  ["a\x1b[2K\x1b[1Gb", "b"],
  ["\x1b]8;;https://example.invalid\x1b\\link\x1b]8;;\x07", "link"],
  ["\x1b]0;never ends\nnext", "\nnext"],
  ["abc\b\bX", "aXc"],
  ["a\0b\x07\tc\x1b(B", "ab\tc"],
])("cleans %j", (raw, text) => expect(plainText(raw)).toBe(text))

const summaryOf = (chunks, limits) => {
  const [transcript, streams] = [new Transcript(limits.textBytes), new Streams(limits.streamBytes)]
  for (const bytes of chunks) {
    transcript.append(bytes)
    streams.append({ stream: "stdout", bytes, received: 0, masks: 0, lossy: false })
  }
  return { ...transcript.summary(plainText), ...streams.summary(false) }
}

it("gives bounded, well-formed text without controls for any bytes", () => {
  const { list, pick, bytes } = random(2)
  const pieces = ["\x1b", "\x1b[", "\x1b]", "\r", "\n", "\b", "\0", "😀", "中", "text"].map((text) => Buffer.from(text))
  for (let run = 0; run < 200; run++) {
    const { text } = summaryOf(
      list(1500, () => pick([pick(pieces), bytes(6)])),
      { textBytes: 256, streamBytes: 256 },
    )
    expect(text.isWellFormed() && !/[\0-\x08\x0b-\x1f]/.test(text) && Buffer.byteLength(text) <= 256).toBe(true)
  }
})

it("accounts for every byte of plain output, and splits no character", () => {
  const { list, pick } = random(3)
  for (let run = 0; run < 200; run++) {
    const whole = list(pick([100, 3000]), () => pick(["a", "é", "中", "😀", pick(["b", "\n"])])).join("")
    const summary = summaryOf([Buffer.from(whole)], { textBytes: 256, streamBytes: 257 })
    const [head, tail = ""] = summary.text.split(`\n[... ${summary.omittedBytes} bytes omitted ...]\n`)
    expect(whole.startsWith(head) && whole.endsWith(tail) && whole.startsWith(summary.stdout) && !summary.lossy).toBe(
      true,
    )
    expect(Buffer.byteLength(head + tail) + summary.omittedBytes).toBe(Buffer.byteLength(whole))
    expect(Buffer.byteLength(summary.stdout) + summary.stdoutOmittedBytes).toBe(Buffer.byteLength(whole))
  }
})

it("keeps exactly the first and the last bytes", () => {
  const { below, list, bytes } = random(4)
  for (let run = 0; run < 200; run++) {
    const [size, chunks] = [1 + below(40), list(12, () => bytes(50))]
    const [head, tail, whole] = [new Head(size), new Tail(size), Buffer.concat(chunks)]
    for (const chunk of chunks) for (const store of [head, tail]) store.append(chunk)
    expect([head.bytes, tail.bytes]).toEqual([whole.subarray(0, size), whole.subarray(-size)])
  }
})
