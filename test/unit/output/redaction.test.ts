import { spawnSync } from "node:child_process"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { need } from "../../support/machine.ts"
import { random } from "../../support/random.ts"
import { Redactor } from "../../../packages/custody/src/output/redact/Redactor.ts"
import { mask, Secrets } from "../../../packages/custody/src/output/redact/Secrets.ts"

const redactorFor = (...values) => new Redactor(Secrets.none.with(values))
const push = (redactor, text) => redactor.push(Buffer.from(text)).toString()

const inChunks = (secrets, bytes, nextSize) => {
  const redactor = new Redactor(secrets)
  const parts = []
  for (let at = 0, size; at < bytes.length; at += size) {
    const lent = Buffer.from(bytes.subarray(at, at + (size = nextSize())))
    parts.push(Buffer.from(redactor.push(lent)))
    lent.fill(0)
  }
  return { text: Buffer.concat([...parts, redactor.end(false)]).toString(), count: redactor.count }
}

/** The slow and obvious way: one mask for each run of overlapping occurrences. */
const reference = (values, text) => {
  let [result, covered] = ["", 0]
  for (let at = 0; at < text.length; at++) {
    const end = Math.max(0, ...values.filter((value) => text.startsWith(value, at)).map(({ length }) => at + length))
    if (at >= covered) result += end > 0 ? mask : text[at]
    covered = Math.max(covered, end)
  }
  return result
}

it("agrees with a plain search, however the stream is cut", () => {
  const { below, list, pick } = random(1)
  const word = (most) => pick("xyz") + list(most, () => pick("xyz")).join("")
  for (let run = 0; run < 400; run++) {
    const values = [word(3), ...list(3, () => word(14))].slice(below(2))
    const text = list(12, () => (below(2) && values.length > 0 ? pick(values) : word(6))).join("")
    const expected = reference(values, text)
    const secrets = Secrets.none.with(values)
    expect(secrets.redact(text)).toBe(expected)
    expect(inChunks(secrets, Buffer.from(text), () => 1 + below(9))).toEqual({
      text: expected,
      count: expected.split(mask).length - 1,
    })
  }
})

const secret = 'p@ss "wörd"/+?~~~'
const base64 = (text) => Buffer.from(text).toString("base64")

it.each([
  ["base64", base64(secret)],
  ["base64url", Buffer.from(secret).toString("base64url")],
  ["base64 of an echo", base64(`${secret}\n`)],
  ["hex", Buffer.from(secret).toString("hex")],
  ["upper-case hex", Buffer.from(secret).toString("hex").toUpperCase()],
  ["URL", encodeURIComponent(secret)],
  ["form", new URLSearchParams({ "": secret }).toString().slice(1)],
  ["JSON", JSON.stringify(secret).slice(1, -1)],
  ["ASCII JSON", String.raw`p@ss \"w\u00f6rd\"/+?~~~`],
  ["tput", `p@ss\x1b(B\x1b[m${secret.slice(4)}`],
  ["wrapped", `p@\r@${secret.slice(2)}`],
  ["coloured", `p@\x1b[01;31m\x1b[Kss\x1b[m\x1b[K${secret.slice(4)}`],
])("masks the %s form, a byte at a time", (_, form) => {
  expect(inChunks(Secrets.none.with([secret]), Buffer.from(`<${form}>`), () => 1).text).toBe(`<${mask}>`)
})

it("masks a secret inside a longer base64 text, at each alignment", () => {
  for (const user of ["a:", "ab:", "abc:"]) {
    const [before, after] = Secrets.none
      .with([secret])
      .redact(base64(`${user}${secret}`))
      .split(mask)
    expect(before.length + after.length).toBeLessThanOrEqual(9)
  }
})

it.each([64, 76])("masks a secret in base64 that is wrapped at %d, wherever the breaks fall", (width) => {
  for (const value of [secret, secret.repeat(7)]) {
    const secrets = Secrets.none.with([value])
    for (let before = 0; before < 120; before++) {
      const text = base64(`${"u".repeat(before)}${value}.`).replace(
        new RegExp(`.{${width}}`, "g"),
        before % 2 ? "$&\n" : "$&\r\n",
      )
      const shown = secrets.redact(text).replace(mask, "").replace(/\s/g, "")
      expect(shown.length, `after ${before} bytes`).toBeLessThanOrEqual(Math.ceil((before * 4) / 3) + 6)
    }
  }
})

it("masks a secret as bash quotes it", () => {
  const value = "it's a $ecret (really)"
  const { stdout } = spawnSync("bash", ["-c", 'exec 2>&1; printf "%q\n" "$0"; set -x; : "$0"', value], {
    encoding: "utf8",
  })
  expect(Secrets.none.with([value]).redact(stdout)).toBe(`${mask}\n+ : '${mask}'\n`)
})

it("masks a secret of several lines, also as a terminal prints it", () => {
  const secrets = Secrets.none.with(["line one\nline two\n"])
  expect(secrets.redact("<line one\r\nline two\r\n> <line one\nline two>")).toBe(`<${mask}> <${mask}>`)
})

it("leaves the encodings of a short secret alone, and ignores an empty one", () => {
  expect(Secrets.none.with(["abc", ""]).redact("abc 616263 YWJj")).toBe(`${mask} 616263 YWJj`)
})

it("holds back only what could begin a secret, and lets at most three bytes through", () => {
  const redactor = redactorFor("secret")
  expect([push(redactor, "a sec"), redactor.letThrough().toString()]).toEqual(["a ", "sec"])
  expect([push(redactor, "r"), redactor.letThrough().toString(), push(redactor, "et!")]).toEqual(["", "", `${mask}!`])
  expect([push(redactor, "se\x1b[0m"), redactor.letThrough().toString()]).toEqual(["", "se\x1b[0m"])
  expect([push(redactor, "secre"), push(redactor, "cy")]).toEqual(["", "secrecy"])
})

it("masks the start of a secret whose writer was cut off, and keeps an innocent ending", () => {
  const ending = (cutOff) => {
    const redactor = redactorFor("password123")
    return push(redactor, "my password") + redactor.end(cutOff).toString()
  }
  expect([ending(true), ending(false)]).toEqual([`my ${mask}`, "my password"])
})

it("masks each form of a long secret as one, and holds back only a little of it", () => {
  const { below, pick } = random(2)
  for (const value of [
    Array.from({ length: 9000 }, () => pick('abc "é/\n'))
      .join("")
      .trim(),
    "x".repeat(9000),
  ]) {
    const secrets = Secrets.none.with([value])
    const wrapped = (width, end) => base64(value).replace(new RegExp(`.{${width}}(?=.)`, "g"), `$&${end}`)
    for (const form of [
      value,
      value.replaceAll("\n", "\r\n"),
      value.replace(/.{50}(?=.)/gs, "$&\x1b[31m"),
      encodeURIComponent(value),
      Buffer.from(value).toString("hex"),
      wrapped(64, "\n"),
      wrapped(76, "\r\n"),
    ]) {
      expect(secrets.redact(`<${form}>`)).toBe(`<${mask}>`)
      expect(inChunks(secrets, Buffer.from(`<${form}>`), () => 1 + below(700))).toEqual({ text: `<${mask}>`, count: 1 })
    }
    const redactor = new Redactor(secrets)
    expect([push(redactor, value.slice(0, 5000)), redactor.end(true).toString()]).toEqual([mask, ""])
  }
})

it("does not hold up a prompt that only looks like the middle of a long secret", () => {
  const redactor = redactorFor(`key=${"Name: ".repeat(2000)}`)
  expect(push(redactor, "Your Name: Name: ")).toBe("Your Name: Name: ")
})

it("masks many short secrets", () => {
  const values = Array.from("abcdefghijkl", (letter, index) => letter.repeat(12 - index).slice(0, 7))
  expect(Secrets.none.with(values).redact(values.join(" "))).toBe(values.map(() => mask).join(" "))
})

it.each([
  [["x".repeat(2 ** 20 + 1)], "at most 1 MiB"],
  [Array.from("abcde", (letter) => letter.repeat(2 ** 20)), "4 MiB together"],
  [Array.from({ length: 10_001 }, (_, index) => String(index)), "10000 secrets"],
])("refuses secrets over a limit (%#)", (values, problem) => {
  expect(Effect.runSync(Effect.flip(Secrets.none.including(values)))).toMatchObject({
    _tag: "InvalidOptions",
    message: expect.stringContaining(problem),
  })
})

/** What a script prints of the secret in `$K`, which must not depend on how that is cut into chunks. */
const shownBy = (script, K, env = {}) => {
  const { stdout } = spawnSync("bash", ["--norc", "-c", `exec 2>&1; ${script}`], {
    env: { PATH: process.env.PATH, K, ...env },
  })
  const secrets = Secrets.none.with([K])
  const shown = secrets.redact(stdout.toString())
  expect(inChunks(secrets, stdout, () => 1).text).toBe(shown)
  return shown
}

it.each(["first-made-up-line\nsecond-made-up-line", "ab1\r\n\n  cd2\n"])("masks %j with other blanks", (value) => {
  expect(shownBy("echo $K", value).trim()).toBe(mask)
  expect(shownBy(`echo "$K" | sed 's/^/    /'`, value).trim()).toBe(mask)
  expect(shownBy(`echo "$K" | tr '\\n' '\\t'`, value).trim()).toBe(mask)
  expect(shownBy('printf %q "$K"', value)).toBe(`$'${mask}'`)
})

it("masks a secret's long lines by themselves, and leaves its short lines and its headings alone", () => {
  const value = '{\n  "credentials": {\n    "key": "made-up-value"\n  }\n}'
  expect(shownBy(`echo "$K" | sed 's/^/>/'`, value)).toBe(`>{\n>  "credentials": {\n>    ${mask}\n>  }\n>}\n`)
})

it("masks JSON however it is laid out", (context) => {
  need(context, "jq")
  const document = { id: 7, pin: "a b", more: [{}, ["made-up-value"]] }
  for (const value of [JSON.stringify(document), JSON.stringify(document, undefined, 4)]) {
    for (const flag of ["-c", "", "--tab"]) expect(shownBy(`echo "$K" | jq ${flag} .`, value)).toBe(`${mask}\n`)
  }
})

it("finds a secret whatever runs of blanks part its words, and wherever it lies", () => {
  const { below, list, pick } = random(3)
  const blanks = () => pick(" \t\r\n") + list(5, () => pick("   \t\n")).join("")
  const word = () => pick("abcdef") + list(9, () => pick("abcdef")).join("")
  for (let run = 0; run < 120; run++) {
    const words = [word(), word(), ...list(run % 30 === 0 ? 900 : 6, word)]
    const before = ".".repeat(below(70))
    const text = `${before}${words.join(" ").replaceAll(" ", blanks)}.`
    const secrets = Secrets.none.with([words.join("\n")])
    expect(secrets.redact(text)).toBe(`${before}${mask}.`)
    expect(inChunks(secrets, Buffer.from(text), () => 1 + below(40)).text).toBe(`${before}${mask}.`)
  }
})

it("masks a short secret as a shell, a URL or a header spells it", () => {
  const value = "a'@ $1"
  expect(shownBy('set -x; : "$K"', value)).toBe(`+ : '${mask}'\n`)
  expect(shownBy('set -x; : "$K"', "pä'1", { LC_ALL: "C" })).not.toContain("303")
  expect(shownBy('printf %q "$K"', "pä'1", { LC_ALL: "C" })).toBe(`$'${mask}'`)
  const { password } = Object.assign(new URL("https://user@example.invalid"), { password: value })
  for (const form of [password, encodeURIComponent(value), base64(value), `a'"'"'@ $1`]) {
    expect(Secrets.none.with([value]).redact(form)).toBe(mask)
  }
})
