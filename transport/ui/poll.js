const maxRestMs = 10_000;

// poll runs a round for ever, one at a time and only while the tab is visible. It returns a
// function that starts the next round at once. After a slow round it rests for longer.
export function poll(periodMs, round) {
  let woken = false;
  let interrupt = () => {};
  (async () => {
    for (;;) {
      woken = false;
      const start = performance.now();
      if (!document.hidden) await round();
      const restMs = Math.max(periodMs, Math.min(2 * (performance.now() - start), maxRestMs));
      await new Promise((resolve) => {
        interrupt = resolve;
        setTimeout(resolve, woken ? 0 : restMs);
      });
    }
  })();
  return () => {
    woken = true;
    interrupt();
  };
}
