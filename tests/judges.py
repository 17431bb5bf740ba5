"""The base of the judges that tests script, with the detector's two steps."""

from dyme.detection.results import Box, Detection, Hit

HIT = Hit(9.0, Box(0, 0, 32, 32))


class FakeJudge:
    """Takes a picture for its own embedding, and sees in it what `sees` says."""

    name = "fake"

    def embed(self, images, *, drawn=False):
        return list(images)

    def detect(self, image, concepts, release=None):
        return Detection(dict.fromkeys(self.sees(image, [concept.id for concept in concepts]), HIT))

    def sees(self, image, ids):
        return ()
