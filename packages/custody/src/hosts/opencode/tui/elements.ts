// Builds the host's elements without JSX. A property or a child that is a function is kept up to date.
import { createElement, insert, setProp } from "@opentui/solid"
import { createEffect, createMemo, mapArray, untrack } from "solid-js"
import type { Colour, Element } from "./host.ts"

type Reactive<A> = A | (() => A)
type ElementChild = Reactive<Element | ReadonlyArray<Element> | undefined>
type Props = Readonly<Record<string, unknown>>

export const fill = <E extends Element>(element: E, props: Props, ...children: ReadonlyArray<ElementChild>): E => {
  for (const [name, value] of Object.entries(props)) {
    if (typeof value === "function" && !name.startsWith("on")) createEffect(() => setProp(element, name, value()))
    else setProp(element, name, value)
  }
  if (children.length > 0) insert(element, children)
  return element
}

export const box = (props: Props, ...children: ReadonlyArray<ElementChild>): Element =>
  fill(createElement("box"), { flexShrink: 0, ...props }, ...children)

/** Text that wraps. It is never read as markup. */
export const text = (content: Reactive<string>, fg: Reactive<Colour>, props: Props = {}): Element =>
  fill(createElement("text"), { content, fg, flexShrink: 0, ...props })

/** Text that is cut to one row. */
export const line = (content: Reactive<string>, fg: Reactive<Colour>, props: Props = {}): Element =>
  text(content, fg, { wrapMode: "none", truncate: true, ...props })

export const bold = { attributes: 1 }

/** Shows an element while a condition holds. */
export const when = (holds: () => boolean, make: () => Element): (() => Element | undefined) => {
  const shown = createMemo(holds)
  return createMemo(() => (shown() ? untrack(make) : undefined))
}

/** Shows an element for each item, and keeps it for as long as an item has that id. */
export const each = <A extends { readonly id: string }>(
  items: () => ReadonlyArray<A>,
  make: (item: () => A) => Element,
): (() => ReadonlyArray<Element>) => {
  const byId = createMemo(() => new Map(items().map((item) => [item.id, item])))
  const makeFor = (id: string): Element => {
    let last = byId().get(id) as A
    return make(() => (last = byId().get(id) ?? last))
  }
  return createMemo(mapArray(() => [...byId().keys()], makeFor))
}
