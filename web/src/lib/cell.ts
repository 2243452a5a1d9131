import { useLayoutEffect, useState } from "preact/hooks";

/** A value that components can follow. */
export class Cell<T> {
  private readonly listeners = new Set<() => void>();

  constructor(private current: T) {}

  get value(): T {
    return this.current;
  }

  set value(next: T) {
    if (next === this.current) return;
    this.current = next;
    for (const listener of [...this.listeners]) listener();
  }

  /** Gives the function that ends it. */
  listen(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }
}

export function useCell<T>(cell: Cell<T>): T {
  const [, show] = useState({ value: cell.value });
  const value = cell.value;
  useLayoutEffect(() => {
    const update = (): void => show({ value: cell.value });
    if (cell.value !== value) update();
    return cell.listen(update);
  }, [cell, value]);
  return value;
}
