// Opens a page that has `renderer`, `scene`, `camera`, `tiles` and `centre`. From each offset to
// the centre it saves a picture on magenta, and prints the names of the tiles that it drew.
import { chromium } from "playwright-core";

const [executablePath, url, folder, offsets] = process.argv.slice(2);
const args = `--use-angle=swiftshader --enable-unsafe-swiftshader --disable-quic --no-first-run
  --disable-background-networking --disable-component-update --disable-sync`.split(/\s+/);
const browser = await chromium.launch({ executablePath, args });
try {
  const page = await browser.newPage({ viewport: { width: 640, height: 480 } });
  page.on("pageerror", (error) => console.error(error));
  await page.goto(url);
  await page.waitForFunction(() => window.shown, null, { polling: 100, timeout: 120000 });
  const drawn = [];
  for (const offset of JSON.parse(offsets)) {
    drawn.push(await page.evaluate(settle, offset));
    await page.screenshot({ path: `${folder}/${drawn.length}.png`, timeout: 120000 });
  }
  console.log(JSON.stringify(drawn));
} finally {
  await browser.close();
}

async function settle(offset) {
  const { renderer, scene, camera, tiles, centre } = window.shown;
  renderer.setAnimationLoop(null);
  renderer.setClearColor("magenta");
  camera.position.fromArray(offset).add(centre);
  camera.lookAt(centre);
  camera.updateMatrixWorld();
  scene.updateMatrixWorld();
  for (let calm = 0; calm < 5; ) {
    tiles.update();
    await new Promise(requestAnimationFrame);
    const { queued, downloading, parsing, failed } = tiles.stats;
    if (failed) throw new Error("a tile did not load");
    calm = !tiles.root || queued || downloading || parsing ? 0 : calm + 1;
  }
  renderer.render(scene, camera);
  return [...tiles.visibleTiles].map((tile) => tile.content.uri.split("/").at(-1));
}
