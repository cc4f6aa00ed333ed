"""The two uncertainties in five minutes. Every example is computed live, and opens on Explore."""

import streamlit as st

from pages.widgets.guide.example_card import example_card
from pages.widgets.guide.steps import STEPS
from pages.widgets.shared.frame import page

# A spawned worker imports the script that was running when it started.
if __name__ == "__main__":
    with page("Guide"), st.container(horizontal_alignment="center"), st.container(width=1000):
        st.title("Two kinds of doubt, in five minutes", anchor=False)
        for number, (title, text, examples) in enumerate(STEPS, start=1):
            words, cards = st.container(key=f"step-{number}").columns([5, 6], gap="large")
            words.markdown(f"#### {number}. {title}\n\n{text}")
            with cards:
                for caption, shown in examples.items():
                    example_card(number, caption, shown)
        st.markdown(
            "#### 6. Test it on a thousand images\n\nOne image is an anecdote. Seven hypotheses make it a test."
        )
        if st.button("See which models pass", icon=":material/arrow_forward:", type="primary"):
            st.switch_page("pages/hypotheses.py")
