import { expect, it } from "@effect/vitest"
import { random } from "../../support/random.ts"
import { Head, Tail } from "../../../packages/custody/src/output/buffers.ts"
import { Streams } from "../../../packages/custody/src/output/Streams.ts"
import { Transcript } from "../../../packages/custody/src/output/text/Transcript.ts"

const onPipes = { size: undefined, mask: (text) => text }

const summaryOf = (chunks, limits) => {
  const [transcript, streams] = [new Transcript(onPipes, limits.textBytes, () => {}), new Streams(limits.streamBytes)]
  for (const bytes of chunks) {
    transcript.append(bytes)
    streams.append({ stream: "stdout", bytes, received: 0, lossy: false })
  }
  return { ...transcript.summary(), ...streams.summary(false), stdout: streams.bytesOf("stdout").toString() }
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

it("keeps a long stream exactly, wherever its chunks, its cap and its first invalid byte fall", () => {
  const { pick, below } = random(4)
  for (let run = 0; run < 60; run++) {
    const whole = Buffer.from(`\ufeff${pick(["plain\n", "aé中😀\n", "😀"]).repeat(30_000)}`)
    if (run % 2) whole[below(whole.length)] = 0xff
    const cap = pick([whole.length, whole.length, 256 + below(whole.length - 256)])
    const streams = new Streams(cap)
    for (let at = 0; at < whole.length;)
      streams.append({ stream: "stdout", bytes: whole.subarray(at, (at += 1 + below(50_000))), lossy: false })
    const late = streams.subscribe(["stdout"], () => {})
    if (cap === whole.length) expect(Buffer.concat(Array.from(late.past, ({ data }) => data)).equals(whole)).toBe(true)
    const { stdout, stdoutOmittedBytes, lossy } = streams.summary(false)
    const kept = whole.subarray(0, whole.length - stdoutOmittedBytes)
    expect(cap - kept.length).toBeOneOf([0, 1, 2, 3])
    expect(streams.bytesOf("stdout").equals(kept)).toBe(true)
    expect(stdout === (cap === whole.length ? whole.toString() : "")).toBe(true)
    expect(lossy).toBe(kept.includes(0xff))
  }
})

it("gives a late reader two long streams in their order of arrival", () => {
  const { pick, below } = random(5)
  const streams = new Streams(2 ** 24)
  const written = Array.from({ length: 40 }, () => [pick(["stdout", "stderr"]), 1 + below(20_000)]).map(
    ([stream, count]) => ({ stream, bytes: Buffer.from((stream === "stdout" ? "aé" : "中b").repeat(count)) }),
  )
  for (const chunk of written) streams.append(chunk)
  const { past } = streams.subscribe(["stdout", "stderr"], () => {})
  const read = Buffer.concat(Array.from(past, ({ data }) => data))
  expect(read.equals(Buffer.concat(written.map(({ bytes }) => bytes)))).toBe(true)
})

it("keeps a warning from the middle of a flood of redraws, also after more text than fits", () => {
  const flood = Array.from({ length: 50 }, () => Buffer.from("\r\x1b[Kworking".repeat(100)))
  const lines = Array.from({ length: 50 }, () => Buffer.from("line\n".repeat(100)))
  const chunks = [...flood, Buffer.from("\r\x1b[Kwarning\n"), ...flood]
  const limits = { textBytes: 256, streamBytes: 256 }
  expect(summaryOf(chunks, limits)).toMatchObject({ text: "warning\nworking", omittedBytes: 0 })
  expect(summaryOf([...lines, ...chunks], limits).text).toMatch(/^line\n[^]*omitted[^]*line\nwarning\nworking$/)
})

it("holds up a job that outruns the renderer, until it has caught up", async () => {
  const [reports, released] = [[], Promise.withResolvers()]
  const transcript = new Transcript(onPipes, 256, (behind) => {
    reports.push(behind)
    if (!behind) released.resolve()
  })
  transcript.append(Buffer.from("\rx".repeat(400_000)))
  await released.promise
  expect([reports, transcript.summary().text]).toEqual([[true, false], "x"])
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
