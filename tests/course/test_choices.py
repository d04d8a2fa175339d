from collections import Counter

from engine.course import Prediction
from engine.course.choices import shown_order


def test_the_right_choice_is_shown_in_every_place_alike():
    questions = [Prediction(question=f"Question {n}?", choices=["Yes", "No", "Both"], answer=2) for n in range(600)]
    assert {tuple(sorted(shown_order(one))) for one in questions} == {(1, 2, 3)}
    places = Counter(shown_order(one).index(one.answer) for one in questions)
    assert all(160 < places[place] < 240 for place in range(3))
