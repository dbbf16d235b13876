// Opens a page that has `renderer`, `scene`, `camera` and `lod`, and prints how many triangles
// it draws from each distance.
import { chromium } from "playwright-core";

const [executablePath, url, picture, ...distances] = process.argv.slice(2);
const args = `--use-angle=swiftshader --enable-unsafe-swiftshader --disable-quic --no-first-run
  --disable-background-networking --disable-component-update --disable-sync`.split(/\s+/);
const browser = await chromium.launch({ executablePath, args });
try {
  const page = await browser.newPage({ viewport: { width: 480, height: 360 } });
  page.on("pageerror", (error) => console.error(error));
  await page.goto(url);
  await page.waitForFunction(() => window.shown, null, { polling: 100, timeout: 120000 });
  const counts = await page.evaluate((distances) => {
    const { renderer, scene, camera, lod } = window.shown;
    renderer.setAnimationLoop(null);
    return distances.map((distance) => {
      camera.position.set(0, 0.6, 0.8).multiplyScalar(distance).add(lod.position);
      camera.lookAt(lod.position);
      renderer.render(scene, camera);
      return renderer.info.render.triangles;
    });
  }, distances.map(Number));
  await page.screenshot({ path: picture, timeout: 120000 });
  console.log(JSON.stringify(counts));
} finally {
  await browser.close();
}
