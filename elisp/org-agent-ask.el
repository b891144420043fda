;;; org-agent-ask.el --- Ask your notes, and say what to do with them -*- lexical-binding: t -*-

;;; Commentary:

;; Neither command waits for the model.  What a model writes is inserted as mere
;; text: the only links in an answer are made here, from the kernel's entries.

;;; Code:

(require 'org-agent-consent)
(require 'org-agent-core)
(require 'org-agent-feed)
(require 'org-agent-notice)
(require 'org-agent-position)
(require 'org-agent-review)

(defvar org-agenda-bulk-marked-entries)

(defconst org-agent-ask--buffer "*org-agent ask*"
  "The buffer of the conversation.")

(defconst org-agent-ask--patience 3600
  "How many seconds a question or an instruction may take.")

(defconst org-agent-ask--most-region 30000
  "How many characters of a region an instruction may be about.")

(defvar org-agent-ask-history nil "The questions that have been asked.")
(defvar org-agent-do-history nil "The instructions that have been given.")

(defvar org-agent-ask--calls nil
  "The calls under way, as (ID . FUNCTION).  FUNCTION shows progress.")

(defvar org-agent-ask--count 0 "How many calls have been made.")

(defvar-local org-agent-ask--turns nil "The turns so far, the latest first.")
(defvar-local org-agent-ask--call nil "The id of the question under way.")
(defvar-local org-agent-ask--start nil "Where the answer to the last question starts.")
(defvar-local org-agent-ask--private nil "Non-nil if only a local model may be asked.")

;;;; Calls

(defun org-agent-ask--progress (call text)
  "Show TEXT as the progress of CALL, if that is one of ours."
  (when-let* ((show (cdr (assoc call org-agent-ask--calls)))) (funcall show text)))

(defun org-agent-ask--request (method arguments progress then failed)
  "Call METHOD with ARGUMENTS, and return an id for `org-agent-ask--cancel'.
PROGRESS, THEN and FAILED are called only as long as it is not cancelled."
  (let* ((id (format "ask-%d" (setq org-agent-ask--count (1+ org-agent-ask--count))))
         (ending (lambda (function)
                   (lambda (value) (when (org-agent-ask--forget id) (funcall function value)))))
         (send (lambda ()
                 (org-agent-feed-flush
                  (lambda ()
                    (when (assoc id org-agent-ask--calls)
                      (org-agent-link-call method (append (list :call id) arguments)
                                           (funcall ending then) (funcall ending failed)
                                           org-agent-ask--patience)))))))
    (push (cons id progress) org-agent-ask--calls)
    (add-hook 'org-agent-progress-functions #'org-agent-ask--progress)
    (if (plist-get arguments :private)
        (funcall send)
      (org-agent-consent-then send (funcall ending failed)))
    id))

(defun org-agent-ask--forget (id)
  "Stop following the call ID, and return non-nil if it was under way."
  (prog1 (assoc id org-agent-ask--calls)
    (unless (setq org-agent-ask--calls (assoc-delete-all id org-agent-ask--calls))
      (remove-hook 'org-agent-progress-functions #'org-agent-ask--progress))))

(defun org-agent-ask--cancel (id)
  "Give up the call ID, and return non-nil if it was under way."
  (when-let* ((call (org-agent-ask--forget id)))
    (org-agent-link-call 'cancel (list :call id) nil #'ignore)
    call))

;;;###autoload
(defun org-agent-cancel ()
  "Give up every question and instruction that a model is working on."
  (interactive)
  (unless org-agent-ask--calls (user-error "No question or instruction is under way"))
  (dolist (id (mapcar #'car org-agent-ask--calls))
    (funcall (cdr (org-agent-ask--cancel id)) nil)))

;;;; The answer

(defun org-agent-ask--inert (text)
  "Return TEXT with nothing left that is a link, heading, keyword or code."
  (let ((case-fold-search t))
    (dolist (rule `(("[\0-\10\13-\37\177-\237\u202a-\u202e\u2066-\u2069]" . "")
                    ("[[<{%]" . "\\&\u200b")
                    (,(regexp-opt (mapcar (lambda (type) (concat type ":")) (org-link-types)))
                     . ,(lambda (type) (concat (substring type 0 -1) "\u200b:")))
                    ("\\(src\\|call\\)_" . "\\1\u200b_")
                    ("^[ \t]*[*#:|\\]" . "\u200b\\&"))
                  text)
      (setq text (replace-regexp-in-string (car rule) (cdr rule) text t)))))

(defun org-agent-ask--link (position)
  "Return a link to the entry at POSITION."
  (let ((title (org-link-display-format (plist-get position :title))))
    (propertize
     (org-link-make-string
      (concat "file:" (org-agent-path (plist-get position :file))
              (and (plist-get position :heading) (format "::%d" (plist-get position :line))))
      (org-agent-ask--inert (if (string-blank-p title) "(no title)" title)))
     'org-agent-position position)))

(defun org-agent-ask--list (title positions)
  "Return TITLE and a list of links to POSITIONS, if there are any."
  (when positions
    (concat "\n" title "\n"
            (mapconcat (lambda (position)
                         (format "- %s  %s\n" (org-agent-ask--link position)
                                 (org-agent-ask--inert
                                  (org-agent-position-label
                                   (list :file (plist-get position :file)
                                         :olp (butlast (plist-get position :olp)))))))
                       positions ""))))

(defun org-agent-ask--text (turn)
  "Return what is shown of TURN below its question."
  (let ((text (plist-get turn :text))
        (best (plist-get turn :best)))
    (if text
        (concat (mapconcat (lambda (part)
                             (if (stringp part)
                                 (org-agent-ask--inert part)
                               (concat " (" (org-agent-ask--link part) ")")))
                           text "")
                "\n"
                (or (org-agent-ask--list "Sources:" (plist-get turn :sources))
                    "\nThe model named no entry that this rests on.\n")
                (org-agent-ask--list "These fit too, and were not sent:" best))
      (concat (org-agent-ask--inert (plist-get turn :failed)) "\n"
              (or (org-agent-ask--list "The entries that fit best:" best) "\nNo entry fits.\n")))))

(defun org-agent-ask--say (buffer text)
  "Make TEXT the answer to the last question in BUFFER, if that still lives."
  (when (buffer-live-p buffer)
    (with-current-buffer buffer
      (let ((inhibit-read-only t))
        (org-with-wide-buffer
         (delete-region org-agent-ask--start (point-max))
         (goto-char (point-max))
         (insert text))
        (set-buffer-modified-p nil)))))

(defun org-agent-ask--send (question)
  "Add QUESTION to the conversation in this buffer, and have it answered."
  (let* ((buffer (current-buffer))
         (say (apply-partially #'org-agent-ask--say buffer))
         (inhibit-read-only t))
    (when (org-agent-ask--cancel org-agent-ask--call) (funcall say "Cancelled.\n"))
    (widen)
    (goto-char (point-max))
    (insert (if (bobp) "* " "\n* ") (org-agent-home-title question) "\n")
    (setq org-agent-ask--start (point))
    (forward-line -1)
    (when (eq buffer (window-buffer)) (set-window-start nil (point)))
    (funcall say "Searching…\n")
    (setq org-agent-ask--call
          (org-agent-ask--request
           'ask (list :question question :private org-agent-ask--private
                      :history (vconcat (reverse (seq-take org-agent-ask--turns 6))))
           (lambda (text)
             (funcall say (if text (concat (org-agent-ask--inert text) "…\n") "Cancelled.\n")))
           (lambda (turn)
             (with-current-buffer buffer (push turn org-agent-ask--turns))
             (funcall say (org-agent-ask--text turn))
             (unless (get-buffer-window buffer t)
               (org-agent-notice (format "The answer is in %s" (buffer-name buffer)))))
           (lambda (failure) (funcall say (concat (org-agent-ask--inert failure) "\n")))))))

(defun org-agent-ask--read (prompt history)
  "Read a text that is not blank with PROMPT and HISTORY, if there is a kernel."
  (org-agent-require-kernel)
  (let ((text (string-trim (read-string prompt nil history))))
    (if (string-empty-p text) (user-error "Nothing was typed") text)))

(defun org-agent-ask--visit ()
  "Go to the entry of the link at point, wherever it has slid to."
  (when-let* ((position (get-text-property (point) 'org-agent-position)))
    (org-agent-position-visit position t)
    t))

(defun org-agent-ask-visit ()
  "Go to the entry of the link at point, or of the next on this line."
  (interactive nil org-agent-ask-mode)
  (goto-char (or (text-property-not-all (point) (line-end-position) 'org-agent-position nil)
                 (text-property-not-all (line-beginning-position) (point) 'org-agent-position nil)
                 (user-error "There is no link on this line")))
  (org-agent-ask--visit))

(defun org-agent-ask-follow-up (question)
  "Ask QUESTION, with what has been said so far."
  (interactive (list (org-agent-ask--read "Follow up: " 'org-agent-ask-history)) org-agent-ask-mode)
  (org-agent-ask--send question))

(defun org-agent-ask--abandon ()
  "Give up this buffer's question."
  (org-agent-ask--cancel org-agent-ask--call))

(defvar org-agent-ask-mode-map
  (let ((map (make-sparse-keymap)))
    (pcase-dolist (`(,key . ,command)
                   '(("f" . org-agent-ask-follow-up) ("a" . org-agent-ask) ("c" . org-agent-cancel)
                     ("C-c C-k" . org-agent-cancel) ("RET" . org-agent-ask-visit)
                     ("n" . org-next-link) ("p" . org-previous-link) ("q" . quit-window)))
      (define-key map (kbd key) command))
    map)
  "The keys of the conversation.")

(define-derived-mode org-agent-ask-mode org-mode "Ask"
  "Answers from your notes, with links to the entries that they rest on."
  :interactive nil
  (org-agent-outrank-evil org-agent-ask-mode-map)
  (add-hook 'org-open-at-point-functions #'org-agent-ask--visit nil t)
  (add-hook 'kill-buffer-hook #'org-agent-ask--abandon nil t)
  (add-hook 'change-major-mode-hook #'org-agent-ask--abandon nil t)
  (visual-line-mode 1)
  (setq buffer-read-only t
        header-line-format (org-agent-key-hints '(("f" "follow up") ("a" "ask anew") ("c" "cancel")
                                                  ("n" "next link") ("RET" "visit") ("q" "quit")))))

;;;###autoload
(defun org-agent-ask (question &optional private)
  "Answer QUESTION from your notes, with links to the entries.
With the prefix argument PRIVATE, ask only a local model, which may then read
private entries too.  With no model, list the entries that fit best."
  (interactive (list (org-agent-ask--read (if current-prefix-arg "Ask privately: " "Ask your notes: ")
                                          'org-agent-ask-history)
                     current-prefix-arg))
  (org-agent-require-kernel)
  (pop-to-buffer org-agent-ask--buffer)
  (let ((inhibit-read-only t)) (widen) (erase-buffer))
  (org-agent-ask-mode)
  (setq org-agent-ask--private (and private t))
  (org-agent-ask--send question))

;;;; Instructions

(defun org-agent-do--region (start end)
  "Return the positions of the entries from START to END.
Refuse encrypted ones, whose text the kernel is never given."
  (org-with-wide-buffer
   (goto-char start)
   (let (positions)
     (while (progn
              (when (save-excursion
                      (end-of-line)
                      (and (re-search-backward "^\\*+ " nil t)
                           (org-agent-outline-secret-p (org-agent-outline-lineage (point)))))
                (user-error "Encrypted text is never shown to a model"))
              (push (org-agent-position-at-point) positions)
              (end-of-line)
              (and (re-search-forward "^\\*+ " nil t) (< (match-beginning 0) end))))
     (nreverse positions))))

(defun org-agent-do--subject ()
  "Return what an instruction is about, as a plist of :entries and :region."
  (let* ((region (and (derived-mode-p 'org-mode) (use-region-p)))
         (markers (or (and (derived-mode-p 'org-agenda-mode)
                           (reverse (seq-filter #'marker-buffer org-agenda-bulk-marked-entries)))
                      (and (org-agent-position-at-point) (list (org-agent-position-marker)))))
         (entries (if region
                      (org-agent-do--region (region-beginning) (region-end))
                    (delete-dups
                     (mapcan (lambda (marker)
                               (with-current-buffer (marker-buffer marker)
                                 (org-agent-do--region marker marker)))
                             markers)))))
    (when (seq-some (lambda (entry) (string-suffix-p ".gpg" (plist-get entry :file) t)) entries)
      (user-error "Encrypted text is never shown to a model"))
    (when (or (length> entries 200)
              (and region (> (- (region-end) (region-beginning)) org-agent-ask--most-region)))
      (user-error "Select at most 200 entries and %d characters" org-agent-ask--most-region))
    (list :entries (vconcat entries)
          :region (and region (buffer-substring-no-properties (region-beginning) (region-end))))))

(defun org-agent-do--report (result undisturbed)
  "Tell the user the RESULT of an instruction.
Open the review only if they are UNDISTURBED by that."
  (let ((outcome (car (last (plist-get result :outcomes))))
        (failed (seq-some (lambda (answer) (and (listp answer) (plist-get answer :failed)))
                          (plist-get result :answers))))
    (cond ((equal (plist-get outcome :status) "waiting") (when undisturbed (org-agent-review)))
          ((or (plist-get result :failures) (equal (plist-get outcome :status) "applied")))
          (t (org-agent-notice
              (concat "Nothing was done.  "
                      (cond ((plist-get result :lost) "The entry is not in the files that are read.")
                            (failed)
                            ((equal (plist-get outcome :status) "dismissed")
                             "The model proposed what you have turned down before.")
                            (outcome (string-join (plist-get outcome :reasons) "; "))
                            (t "No skill takes instructions."))))))))

(defun org-agent-do--send (instruction subject)
  "Have INSTRUCTION carried out on SUBJECT."
  (let ((events num-nonmacro-input-events)
        (buffer (window-buffer))
        (place (window-point)))
    (org-agent-ask--request
     'perceive (list :kind "instruction" :entry (aref (plist-get subject :entries) 0)
                     :fields (append (list :text instruction) subject))
     (lambda (text)
       ;; The keys that gave consent do not count as having moved on.
       (when (and (eq buffer (window-buffer)) (eq place (window-point)))
         (setq events num-nonmacro-input-events))
       (org-agent-notice
        (if text (concat text (substitute-command-keys "… (\\[org-agent-cancel])")) "Cancelled")))
     (lambda (result)
       (org-agent-do--report result (and (= events num-nonmacro-input-events)
                                         (not (active-minibuffer-window)))))
     #'org-agent-notice)))

;;;###autoload
(defun org-agent-do (instruction &optional subject)
  "Have a model turn INSTRUCTION into a plan, which waits in the review.
It is about the region, the marked agenda lines, or the entry at point;
SUBJECT is for internal use.  Nothing changes until you accept the plan."
  (interactive
   (let* ((subject (org-agent-do--subject))
          (count (length (plist-get subject :entries))))
     (list (org-agent-ask--read (cond ((plist-get subject :region) "Do with the region: ")
                                      ((> count 1) (format "Do with these %d entries: " count))
                                      (t "Do with this entry: "))
                                'org-agent-do-history)
           subject)))
  (let ((subject (or subject (org-agent-do--subject))))
    (deactivate-mark)
    (org-agent-do--send instruction subject)))

(provide 'org-agent-ask)
;;; org-agent-ask.el ends here
