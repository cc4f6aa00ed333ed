import streamlit as st

st.navigation(
    [
        st.Page("pages/explore.py", title="Explore", icon=":material/search:", default=True),
        st.Page("pages/hypotheses.py", title="Hypotheses", icon=":material/science:"),
    ],
    position="top",
).run()
